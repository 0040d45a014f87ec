import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { expect, it } from 'vitest';
import { repoRoot } from '../support/index.js';
import { PAGES, proseOf } from './manual.js';

const linksOf = (page: string) => [...proseOf(page).matchAll(/\]\((?!https?:)([^)\s]+)\)/g)].map(([, link]) => link!);

const anchorsOf = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.+)$/gm)].map(([, title]) =>
    title!
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

it.each(PAGES)('every link in %s leads to a file and its heading', (page) => {
  const broken = linksOf(page).filter((link) => {
    const [path, anchor] = link.split('#');
    const target = path ? resolve(repoRoot, dirname(page), path) : resolve(repoRoot, page);
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

it('the README links to every page', () => {
  expect(['README.md', ...linksOf('README.md')]).toEqual(expect.arrayContaining(PAGES));
});
