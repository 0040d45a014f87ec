import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/ajv';
import { expect, it } from 'vitest';
import { jsonSchema } from '../../src/config/json-schema.js';
import { repoRoot } from '../support/index.js';

const read = (path: string) => readFileSync(join(repoRoot, path), 'utf8');

it('config/schema.json is what `npm run schema` writes', () => {
  expect(read('config/schema.json')).toBe(jsonSchema());
});

it('accepts the example config and marks mistakes', () => {
  const check = new AjvJsonSchemaValidator().getValidator(JSON.parse(read('config/schema.json')));
  expect(check(JSON.parse(read('config/example.json'))).valid).toBe(true);
  expect(check({ mcpServers: { a: { command: 'x', cache: { ttl: '5' } } } }).valid).toBe(false);
  expect(check({ mcpServers: { a: { command: 'x', deny: { tool: [] } } } }).valid).toBe(false);
});

it('docs/config.md names every key', () => {
  const keys = new Set<string>();
  JSON.parse(jsonSchema(), (key, value) => {
    if (key === 'properties') for (const name of Object.keys(value)) keys.add(name);
    return value;
  });
  const page = read('docs/config.md');
  expect(keys).toContain('staleIfError');
  expect([...keys].filter((key) => !page.includes(`${key}\``))).toEqual([]);
});
