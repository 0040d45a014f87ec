import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parse, type ParseError } from 'jsonc-parser';
import { expect } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { repoRoot, writeConfig } from '../support/index.js';

const FENCED = /^```(\w*)\n(.*?)^```$/gms;

function pagesIn(root: string) {
  const topics = readdirSync(join(root, 'docs')).filter((name) => name.endsWith('.md'));
  return ['README.md', 'ARCHITECTURE.md', ...topics.map((name) => `docs/${name}`)];
}

export const PAGES = pagesIn(repoRoot);

const textOf = (page: string, root = repoRoot) => readFileSync(resolve(root, page), 'utf8');

export const proseOf = (page: string) => textOf(page).replace(FENCED, '');

export const samples = (...languages: string[]) => samplesIn(repoRoot, languages);

/** Every fenced block in one of `languages`. There must be some, or a test over them would check nothing. */
function samplesIn(root: string, languages: string[]) {
  const found = pagesIn(root).flatMap((page) =>
    [...textOf(page, root).matchAll(FENCED)]
      .filter(([, language]) => languages.includes(language!))
      .map(([, , text]) => ({ page, text: text! })),
  );
  if (found.length === 0) throw new Error(`The manual has no sample in ${languages.join(' or ')}`);
  return found;
}

/** Left out: a result of find_resources, and the entries that only their own client reads, which test/clients runs. */
export const configSamples = (root = repoRoot) =>
  samplesIn(root, ['json', 'jsonc']).filter(({ text }) => !/"(matches|mcp|headersHelper)":/.test(text));

/** A sample is a whole config, some top-level keys, or one server's entry. */
function asConfig(text: string): object {
  const errors: ParseError[] = [];
  const value = parse(text.startsWith('{') ? text : `{${text}}`, errors, { allowTrailingComma: true });
  expect(errors).toEqual([]);
  if (value.mcpServers) return value;
  if (!value.clients && !value.jwt) return { mcpServers: value };
  return { mcpServers: { wiki: { url: 'https://wiki.example/mcp' }, docs: { command: 'docs' } }, ...value };
}

/** Throws if the sample does not load at all. */
export function problemsOf(text: string) {
  const env = { ...process.env };
  for (const [, name] of text.matchAll(/\$\{(\w+)\}/g)) {
    env[name!] = name === 'REDIS_URL' ? 'redis://redis.example' : `a-long-enough-value-for-${name}`;
  }
  const { servers, warnings } = loadConfig(writeConfig(asConfig(text)), { env });
  const unusable = servers.flatMap(({ endpoint }) => (endpoint.type === 'unusable' ? endpoint.reason : []));
  return [...warnings, ...unusable, ...(servers.length === 0 ? ['it has no server'] : [])];
}
