import { hash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, expect, it, vi } from 'vitest';
import { loadConfig } from '../../../src/config/load.js';
import type { HttpEndpoint } from '../../../src/config/types.js';
import { claudeCode } from '../../../src/config/clients/claude-code.js';
import { makePlan } from '../../../src/setup/plan.js';
import { type Outcome, probe } from '../../../src/setup/probe.js';
import { logIn, logOut } from '../../../src/upstream/oauth/login.js';
import { renew } from '../../../src/upstream/oauth/renewal.js';
import { LoginFile } from '../../../src/upstream/oauth/store.js';
import { runCli, tempDir, writeConfig } from '../../support/index.js';
import { browse, startProtected, startProvider, type TestProvider } from './provider.js';

let provider: TestProvider;
let entry: { url: string };
let home: string;
beforeAll(async () => void (provider = await startProvider()));
beforeEach(async () => {
  vi.stubEnv('MCP_FEDERATE_HOME', (home = tempDir()));
  entry = { url: (await startProtected(provider, 'modern')).url };
});

const having = (...names: string[]) => ({ mcpServers: Object.fromEntries(names.map((name) => [name, entry])) });

function endpointOf(config: object, name: string, options = {}) {
  return loadConfig(writeConfig(config), options).servers.find((server) => server.name === name)!
    .endpoint as HttpEndpoint;
}

function login(endpoint: HttpEndpoint, user: string) {
  provider.user = user;
  return logIn(endpoint, (url) => void browse(url).then(fetch));
}

function userOf(config: object, name: string, options = {}) {
  const token = new LoginFile(endpointOf(config, name, options)).read()?.tokens?.access;
  return token && JSON.parse(Buffer.from(token.split('.')[1]!, 'base64url').toString()).sub;
}

it('acts as the account that each of two entries logged in with', async () => {
  const config = having('work', 'private');
  await login(endpointOf(config, 'work'), 'ada');
  expect(userOf(config, 'private')).toBeUndefined();
  await login(endpointOf(config, 'private'), 'bob');
  const call = (tool: string) =>
    runCli(['call', tool, '--config', writeConfig(config)], { env: { MCP_FEDERATE_HOME: home } });
  expect((await call('work__who')).stdout).toContain('ada');
  expect((await call('private__who')).stdout).toContain('bob');
});

it('keeps a login through a rename, in another config, and when its entry gets a twin', async () => {
  await login(endpointOf(having('wiki'), 'wiki'), 'ada');
  expect(userOf(having('docs'), 'docs')).toBe('ada');
  const both = having('other', 'wiki');
  expect([userOf(both, 'wiki'), userOf(both, 'other')]).toEqual(['ada', undefined]);
});

it("never passes a removed twin's login on, not after a logout either", async () => {
  await login(endpointOf(having('work'), 'work'), 'ada');
  await login(endpointOf(having('work', 'private'), 'private'), 'bob');
  expect(userOf(having('private'), 'private')).toBe('bob');
  await logOut(endpointOf(having('private'), 'private'));
  expect([userOf(having('private'), 'private'), userOf(having('work'), 'work')]).toEqual([undefined, 'ada']);
});

it('counts a twin that is off, for another client, or spelt with a variable', async () => {
  await login(endpointOf(having('work'), 'work'), 'ada');
  for (const work of [{ ...entry, disabled: true }, { ...entry, forClients: ['codex'] }, { url: '${WIKI}' }]) {
    const options = { client: 'claude-code', env: { WIKI: entry.url } };
    expect(userOf({ mcpServers: { work, private: entry } }, 'private', options)).toBeUndefined();
  }
});

it('does not pass on the login of a twin that has a flaw, and keeps its own', async () => {
  await login(endpointOf(having('work'), 'work'), 'ada');
  const options = { confineFlaws: true };
  for (const flawed of [{ ulr: entry.url }, { ...entry, oauth: { scopes: 5 } }, { url: '${NOT_SET}' }]) {
    expect(userOf({ mcpServers: { work: flawed, private: entry } }, 'private', options)).toBeUndefined();
    expect(userOf({ mcpServers: { renamed: entry, other: flawed } }, 'renamed', options)).toBe('ada');
  }
});

it("keeps two projects' entries of one name apart", async () => {
  const [one, two] = [{ folder: tempDir() }, { folder: tempDir() }];
  const config = { projects: { [one.folder]: having('wiki'), [two.folder]: having('wiki') } };
  await login(endpointOf(config, 'wiki', one), 'ada');
  expect([userOf(config, 'wiki', one), userOf(config, 'wiki', two)]).toEqual(['ada', undefined]);
});

it('uses a login of 0.2.0 where one entry does, and refreshes it where 0.2.0 looks', async () => {
  const { issuer, metadata, resource, scope, id, registration, tokens } = await login(
    endpointOf(having('wiki'), 'wiki'),
    'ada',
  );
  vi.stubEnv('MCP_FEDERATE_HOME', (home = tempDir()));
  mkdirSync(join(home, 'oauth'));
  const path = join(
    home,
    'oauth',
    `${hash('sha256', `["${entry.url}","authorization_code",null,null]`).slice(0, 32)}.json`,
  );
  writeFileSync(
    path,
    JSON.stringify({ version: 1, login: { issuer, metadata, resource, scope, id, registration, tokens } }),
  );

  const both = having('wiki', 'other');
  expect([userOf(both, 'wiki'), userOf(both, 'other')]).toEqual([undefined, undefined]);
  const scoped = { mcpServers: { wiki: entry, other: { ...entry, oauth: { scopes: ['docs'] } } } };
  expect(userOf(scoped, 'wiki')).toBe('ada');
  const renewed = await renew(endpointOf(scoped, 'wiki'), tokens!.access);
  expect(renewed!.tokens!.refresh).not.toBe(tokens!.refresh);
  expect(JSON.parse(readFileSync(path, 'utf8'))).toMatchObject({ version: 1, login: { id, tokens: renewed!.tokens } });
});

it('gives the logins that setup makes to the entries that it then writes', async () => {
  const user = tempDir();
  for (const name of ['HOME', 'USERPROFILE', 'CLAUDE_CONFIG_DIR']) vi.stubEnv(name, user);
  const remote = { type: 'http', ...entry };
  writeFileSync(join(user, '.claude.json'), JSON.stringify({ mcpServers: { work: remote, private: remote } }));
  await makePlan([claudeCode], async (servers) => {
    const outcomes: Outcome[] = [];
    for (const server of servers) {
      const outcome = (await probe([server], { save: false, onProgress: () => {} })).get(server)!;
      if ('failure' in outcome) await login(outcome.needsLogin!.endpoint as HttpEndpoint, server.name);
      outcomes.push(outcome);
    }
    return outcomes;
  });
  const config = having('work', 'private');
  expect([userOf(config, 'work'), userOf(config, 'private')]).toEqual(['work', 'private']);
});
