import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { repoRoot } from '../support/index.js';

const FENCED = /^```(\w*)\n(.*?)^```$/gms;
const topics = readdirSync(join(repoRoot, 'docs')).filter((name) => name.endsWith('.md'));

export const PAGES = ['README.md', 'ARCHITECTURE.md', ...topics.map((name) => `docs/${name}`)];

const textOf = (page: string) => readFileSync(resolve(repoRoot, page), 'utf8');

export const proseOf = (page: string) => textOf(page).replace(FENCED, '');

/** Every fenced block in one of `languages`. There must be some, or a test over them would check nothing. */
export function samples(...languages: string[]) {
  const found = PAGES.flatMap((page) =>
    [...textOf(page).matchAll(FENCED)]
      .filter(([, language]) => languages.includes(language!))
      .map(([, , text]) => ({ page, text: text! })),
  );
  if (found.length === 0) throw new Error(`The manual has no sample in ${languages.join(' or ')}`);
  return found;
}
