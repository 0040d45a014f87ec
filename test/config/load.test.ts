import { writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, sep } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { ConfigError } from '../../src/config/errors.js';
import { loadConfig } from '../../src/config/load.js';
import { resolveConfig } from '../../src/config/resolve.js';
import { tempDir, writeConfig } from '../support/index.js';

const stdio = { command: 'server' };
const remote = { url: 'https://wiki.example/mcp' };

const load = (config: object | string, env = {}) => loadConfig(writeConfig(config), { env });
const server = (entry: object, env = {}) => load({ mcpServers: { a: entry } }, env).servers[0]!;

/** The lines of the error, without the temporary folder. */
function problems(config: object | string, env = {}): string[] {
  const path = writeConfig(config);
  try {
    loadConfig(path, { env });
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return error.message.replaceAll(dirname(path) + sep, '').split('\n');
  }
  return [];
}

describe('defaults', () => {
  it('fills in everything', () => {
    expect(resolveConfig({ mcpServers: { 'My Docs': stdio } })).toEqual({
      servers: [
        {
          name: 'My Docs',
          prefix: 'my-docs',
          endpoint: { type: 'stdio', command: 'server', args: [], env: {} },
          protocol: 'auto',
          isolation: 'connection',
          start: 'auto',
          concurrency: 64,
          startupTimeout: 60_000,
          stateless: false,
          pingInterval: 15_000,
          cache: [],
          readOnlyTools: [],
          override: {},
          writes: {},
          allow: {},
          deny: {},
          allowDotSegments: false,
        },
      ],
      cache: { maxSize: 256e6, maxEntrySize: 32e6, disk: 1e9 },
      limits: {
        requestBody: 16 * 2 ** 20,
        upstreamMessage: 64 * 2 ** 20,
        nesting: 256,
        uriLength: 65_536,
        queue: 10_000,
        sessions: 10_000,
        sessionIdle: 3_600_000,
        subscriptions: 20_000,
        catalog: 250_000,
        catalogSize: 128 * 1024 * 1024,
        waitingCalls: 1000,
        inputTimeout: 600_000,
        connections: 100,
        connectionsPerCaller: 16,
        connectionIdle: 900_000,
        forUrls: { connections: 2000, connectionsPerCaller: 1500 },
        startupWait: 7000,
        firstListWait: 25_000,
        drain: 10_000,
      },
      http: { allowedHosts: [], allowedOrigins: [] },
      resourceTools: true,
      toolSearch: false,
      largeResults: false,
      profiles: new Map(),
      toolNameLength: 48,
      secrets: [],
      warnings: [],
    });
  });

  it('takes an in-process server or its factory as it is', () => {
    const instance = { connect: async () => {} };
    const factory = () => instance;
    const { servers } = resolveConfig({
      mcpServers: { a: { server: instance }, b: { server: factory, prefix: false } },
    });
    expect((servers[0]!.endpoint as any).server).toBe(instance);
    expect(servers[1]).toMatchObject({ prefix: '', endpoint: { type: 'in-process', server: factory } });
  });

  it('spells origins as a browser sends them', () => {
    const allowedOrigins = ['https://App.example:443/', 'http://localhost:5173', 'vscode-webview://abc'];
    expect(load({ mcpServers: {}, http: { allowedOrigins } }).http.allowedOrigins).toEqual([
      'https://app.example',
      'http://localhost:5173',
      'vscode-webview://abc',
    ]);
  });
});

describe('cache settings', () => {
  it('puts the top-level ttl, or the flag, after each rule except under "cache": false', () => {
    const path = writeConfig({
      mcpServers: { a: { ...stdio, cache: [{ match: 'x://*', ttl: '1s' }] }, b: { ...stdio, cache: false } },
      cache: { ttl: '1m' },
    });
    const rules = (ttl?: string) =>
      loadConfig(path, { ttl }).servers.map(({ cache }) => cache.map((rule) => `${rule.resources.join()} ${rule.ttl}`));
    expect(rules()).toEqual([['x://* 1000', '* 60000'], ['* 0']]);
    expect(rules('2s')).toEqual([['x://* 1000', '* 2000'], ['* 0']]);
    expect(() => rules('300')).toThrow(/^--ttl must be a duration with a unit/);
  });

  it.each([
    ['250ms', 250],
    ['1.5s', 1500],
    ['5 minutes', 300_000],
    ['1h30m', 5_400_000],
    ['90d', 7_776_000_000],
  ])('reads the duration %s', (ttl, ms) => {
    expect(server({ ...stdio, cache: { ttl } }).cache[0]!.ttl).toBe(ms);
  });

  it.each([
    ['512B', 512],
    ['64kb', 64_000],
    ['1.5 MiB', 1_572_864],
  ])('reads the size %s, and keeps entries within it', (maxSize, bytes) => {
    expect(load({ mcpServers: {}, cache: { maxSize } }).cache).toMatchObject({ maxSize: bytes, maxEntrySize: bytes });
  });
});

describe('errors', () => {
  it('names the file, line, key and remedy of every problem at once', () => {
    const text = `{
      "mcpServers": {
        "a": { "command": "x",
               "dney": { "tools": ["rm"] } },
        "b": { "url": "https://b.example", "cache": [
          { "ttl": "1m", "keepOnWrit": true } ] }
      },
      "limits": { "drain": 10 },
      "clients": { "ci": { "token": "\${CI_TOKEN}" } }
    }`;
    expect(problems(text)).toEqual([
      'config.json:4: mcpServers.a.dney: unknown key. Did you mean "deny"?',
      'config.json:6: mcpServers.b.cache[0].keepOnWrit: unknown key. Did you mean "keepOnWrite"?',
      expect.stringMatching(/^config.json:8: limits.drain: must be a duration with a unit/),
      'config.json:9: clients.ci.token: CI_TOKEN is not set. Export it.',
    ]);
  });

  it.each([
    [{}, /needs a "command" to start or a "url"/],
    [{ ...stdio, ...remote }, /has "command", "url"/],
    [{ ...stdio, type: 'sse' }, /type: does not fit/],
    [{ serverUrl: 'localhost:3000' }, /serverUrl: must be an http/],
    [{ ...stdio, args: '--stdio' }, /args: must be a list/],
    [{ ...stdio, disabled: 'true' }, /disabled: must be true or false/],
    [{ ...stdio, requestTimeout: '25d' }, /longer than a timer can wait/],
    [{ ...stdio, idleTimeout: '0s' }, /longer than zero/],
    [{ ...stdio, cache: { ttl: '5M' } }, /ttl: must be a duration/],
    [{ ...stdio, cache: true }, /must be a rule such as/],
    [{ ...stdio, ttl: '5m' }, /belongs inside "cache"/],
    [{ ...stdio, prefix: 'a/b' }, /prefix: must consist of/],
    [{ ...stdio, allow: { tools: ['a'] }, includeTools: ['b'] }, /second list of allowed tools/],
    [{ ...remote, headers: { 'X-A': 'a\r\nX-B: b' } }, /X-A: must be one line/],
    [{ ...remote, headers: { Authorization: 'Bearer\u00a0abc' } }, /plain ASCII/],
    [{ ...remote, oauth: { grant: 'client_credentials' } }, /needs "clientId" and "clientSecret"/],
    [{ url: 'https://u:p@a.example', headers: { authorization: 'x' } }, /Keep one of them/],
  ])('refuses the server %j', (entry, message) => {
    expect(problems({ mcpServers: { a: entry } })).toEqual([expect.stringMatching(message)]);
  });

  it.each([
    [{ mcpServers: { 'My App': stdio, 'my-app': stdio } }, /"My App" and "my-app" both have the prefix "my-app"/],
    [{ mcpServers: { a: { ...stdio, prefix: false }, b: { ...stdio, prefix: false } } }, /"a" and "b" both have/],
    [{ mcpServers: { 文書: stdio } }, /no ASCII letter or digit/],
    [{ mcpServers: [stdio] }, /must be an object of servers by name/],
    [{ mcpServers: {}, cache: { redis: 'localhost:6379' } }, /must be a redis:\/\//],
    [{ mcpServers: {}, http: { allowedOrigins: ['*'] } }, /must be an origin/],
    [{}, /no "mcpServers"/],
    ['', /the file is empty/],
    ['{\n"mcpServers": {}\n"cache": {} }', /:3: invalid JSON: a comma is missing/],
    ['{ "mcpServers": { "a": { "command": "C:\\bin\\server" } } }', /:1: invalid JSON: a lone backslash/],
    ['{ "mcpServers": { "a": { "command": "x", "deny": {},\n"deny": {} } } }', /:2: mcpServers.a.deny: appears twice/],
  ])('refuses the config %j', (config, message) => {
    expect(problems(config)).toEqual([expect.stringMatching(message)]);
  });

  it.each([
    ...['denny', 'Deny', 'den', 'denied', 'denyList', 'alow', 'hide'].map((key) => ({ [key]: { tools: ['rm'] } })),
    ...['deny_tools', 'blockedTools', 'allowedTools', 'exclude', 'disabledTool'].map((key) => ({ [key]: ['rm'] })),
    { deny: { tool: ['rm'] } },
    { deny: ['rm'] },
    { tools: { deny: ['rm'] } },
    { disabledTools: 'rm' },
    { disable: true },
  ])('never ignores the restriction %j', (keys) => {
    expect(problems({ mcpServers: { a: { ...stdio, ...keys } } })).toHaveLength(1);
  });

  it.each([{ client: {} }, { JWT: {} }, { deny: { tools: ['rm'] } }, { tools: { deny: ['rm'] } }, { auth: {} }])(
    'never ignores the top-level %j',
    (keys) => {
      expect(problems({ mcpServers: { a: stdio }, ...keys })).toEqual([expect.stringContaining('unknown key')]);
    },
  );

  it('warns of what has no effect', () => {
    const cache = [{ ttl: '1m' }, { match: 'x://*', ttl: '0s' }];
    const entry = {
      ...stdio,
      colour: 'red',
      cache,
      readOnlyTools: ['a__rm'],
      allow: { resources: ['mcp://a/x://*'] },
      deny: { tools: ['a__push', '{rm,mv}'] },
      env: { KEY: '$KEY' },
      timeout: 30,
    };
    expect(load({ mcpServers: { a: entry } }).warnings).toEqual([
      expect.stringContaining('colour: unknown key, ignored'),
      expect.stringContaining('read as "requestTimeout": "30s"'),
      expect.stringContaining('write ${NAME} with braces'),
      expect.stringContaining('"a__rm" may match nothing'),
      expect.stringContaining('all but * is literal'),
      expect.stringContaining('cache[1]: is never used'),
    ]);
  });

  it('quotes no value and no control character', () => {
    const secret = 'hunter2-hunter2';
    const lines = problems({
      mcpServers: {
        a: { url: `ftp://me:${secret}@a.example`, headers: { [`Authorization: ${secret}`]: '', B: `${secret}\nx` } },
        '\u001b[2J\u009b': { command: [secret], protocol: secret },
      },
      clients: { one: { token: secret }, two: { token: secret } },
    });
    expect(lines).toHaveLength(6);
    expect(lines.join('')).not.toMatch(/hunter2|\p{Cc}/u);
  });

  it('says why a file cannot be read', () => {
    const path = join(tempDir(), 'mcp.json');
    expect(() => loadConfig(path)).toThrow(`${path}: no such file.`);
    writeFileSync(path, '\ufeff{}', 'utf16le');
    expect(() => loadConfig(path)).toThrow('save it as UTF-8');
    expect(() => loadConfig('config.toml')).toThrow('mcp-federate import config.toml');
  });

  it('fails only with a ConfigError, whatever the keys hold', () => {
    const keys = (names: string) => fc.constantFrom(...names.split(' '));
    const inner = keys('tools ttl token servers headers path a exclude mcpServers profiles __proto__ constructor');
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(null, true, false, 0, -1, 1e21, '', 'a', '5m', '${X}', 'https://a.example'),
        fc.array(tie('value'), { maxLength: 2 }),
        fc.dictionary(inner, tie('value'), { maxKeys: 2 }),
      ),
    }));
    const entryKey = keys(
      'command url args env envFile cwd headers oauth auth type cache allow deny tools timeout prefix',
    );
    const topKey = keys('cache clients jwt http limits mcp tools projects agent servers stateSecret permissions');
    const entry = fc.dictionary(entryKey, value, { maxKeys: 3 });
    const config = fc
      .tuple(fc.constantFrom(stdio, remote), entry, fc.dictionary(topKey, value, { maxKeys: 1 }))
      .map(([base, extra, top]) => ({ mcpServers: { a: { ...base, ...extra } }, ...top }));
    const outcomes = fc.sample(config, { seed: 7, numRuns: 2000 }).map((input) => {
      try {
        return resolveConfig(input as never, { env: {} }).servers.length;
      } catch (error) {
        return error instanceof ConfigError ? 'refused' : error;
      }
    });
    expect(new Set(outcomes)).toEqual(new Set([1, 'refused']));
  });
});

describe('values', () => {
  it('reads comments, trailing commas, a byte-order mark, and numbers as written', () => {
    const text =
      '\ufeff// mine\r\n{"mcpServers":{"a":{"command":"x","args":[1.10,],"env":{"ID":1234567890123456789}}}}';
    expect(load(text).servers[0]!.endpoint).toMatchObject({ args: ['1.10'], env: { ID: '1234567890123456789' } });
  });

  it.each([
    ['${A}/${env:A}', 'one/one'],
    ['${UNSET:-x y}${EMPTY:-z}${EMPTY}', 'x yz'],
    ['${NESTED}', '${A}'],
    ['$${A} pa$$word $A ${1} ${f%.txt}', '${A} pa$$word $A ${1} ${f%.txt}'],
    ['${userHome}', homedir()],
  ])('expands %s', (arg, expanded) => {
    const env = { A: 'one', EMPTY: '', NESTED: '${A}' };
    expect(server({ ...stdio, args: [arg] }, env).endpoint).toMatchObject({ args: [expanded] });
  });

  it('makes only the server that lacks something unusable', () => {
    const text = `{ "mcpServers": {
      "wiki": { "url": "https://wiki.example/mcp",
                "headers": { "Authorization": "Bearer \${WIKI_TOKEN}" } },
      "file": { "command": "x", "envFile": "missing.env" },
      "address": { "url": "\${ADDRESS}" },
      "off": { "command": "\${UNSET}", "disabled": true },
      "fine": { "command": "x" } } }`;
    expect(load(text, { ADDRESS: 'nowhere' }).servers.map(({ endpoint }) => endpoint)).toEqual([
      { type: 'unusable', reason: 'WIKI_TOKEN is not set (config.json:3). Export it or add "envFile".' },
      { type: 'unusable', reason: expect.stringMatching(/missing\.env: no such file \(config\.json:4\)/) },
      { type: 'unusable', reason: expect.stringContaining('"url" does not expand to an http') },
      expect.objectContaining({ type: 'stdio' }),
    ]);
  });

  it("finds envFile and cwd beside the config, and gives the program only its entry's variables", () => {
    const entry = { ...stdio, cwd: 'work', envFile: '.env', env: { B: '${A}+${C}', GONE: null } };
    const path = writeConfig({ mcpServers: { a: entry } });
    writeFileSync(join(dirname(path), '.env'), '\ufeffA=file\r\nB=file\r\nGONE=1\r\n');
    expect(loadConfig(path, { env: { A: 'shell', C: 'shell' } }).servers[0]!.endpoint).toEqual({
      type: 'stdio',
      command: 'server',
      args: [],
      cwd: join(dirname(path), 'work'),
      env: { A: 'file', B: 'file+shell' },
      inherit: { globs: [], withheld: [], removed: ['GONE'] },
    });
  });

  it("turns a URL's user and password into a header", () => {
    expect(server({ url: 'https://me:p%40ss@a.example/mcp?x=1' }).endpoint).toMatchObject({
      type: 'auto',
      url: 'https://a.example/mcp?x=1',
      headers: { authorization: `Basic ${btoa('me:p@ss')}` },
    });
  });

  it('collects secrets, and leaves ordinary values out', () => {
    const config = {
      mcpServers: {
        local: {
          ...stdio,
          args: [
            '--token',
            'secret-01',
            '--api-key=secret-02',
            '-e',
            'DB_PASSWORD=secret-03',
            'x${MY_TOKEN}',
            '/srv/data',
          ],
          env: {
            GITHUB_PAT: 'secret-05',
            DATABASE_URL: 'postgres://app:secret-06@db.example/app',
            TOKEN_FILE: '/run/secrets/token',
            NODE_ENV: 'production',
            AUTH: 'true',
          },
        },
        remote: {
          url: 'https://a.example/mcp?key=secret%2B07&transport=streaming',
          headers: { Authorization: 'Bearer secret-08', Accept: 'application/json' },
          oauth: { clientId: 'public-name', clientSecret: 'secret-09' },
        },
      },
      cache: { redis: 'redis://:secret-10@127.0.0.1' },
      clients: { ci: { token: 'secret-11', headers: { remote: { 'X-Team': 'secret-12' } } } },
      stateSecret: 'secret-13',
    };
    const numbered = ['01', '02', '03', '04', '05', '06', '08', '09', '10', '11', '12', '13'].map((n) => `secret-${n}`);
    expect(new Set(load(config, { MY_TOKEN: 'secret-04' }).secrets)).toEqual(
      new Set([...numbered, 'secret+07', 'secret%2B07', 'Bearer secret-08']),
    );
  });
});

describe('authentication', () => {
  const mcpServers = { docs: stdio, wiki: remote, off: { ...stdio, disabled: true } };
  const jwt = { issuer: 'https://id.example', audience: 'mcp' };

  it('resolves clients and scopes', () => {
    const clients = { ci: { token: '${T}', servers: ['wiki', 'off'], headers: { wiki: { 'X-User': '${T}' } } } };
    const open = { allow: {}, deny: {}, admin: false, headers: {} };
    expect(load({ mcpServers, clients, jwt: { ...jwt, scopes: { ops: { admin: true } } } }, { T: 'abc' }).auth).toEqual(
      {
        clients: [
          { ...open, name: 'ci', token: 'abc', servers: ['wiki', 'off'], headers: { wiki: { 'x-user': 'abc' } } },
        ],
        jwt: { ...jwt, scopes: { ops: { ...open, admin: true } } },
      },
    );
  });

  it('is on as soon as either key is there', () => {
    expect(load({ mcpServers, clients: {} }).auth).toEqual({ clients: [] });
    expect(load({ mcpServers, jwt }).auth).toEqual({ clients: [], jwt });
  });

  it.each([
    [{ clients: { a: {} } }, /token: is missing/],
    [{ clients: { a: { token: '${EMPTY}' } } }, /does not expand to a token/],
    [{ clients: { a: { token: 't' }, b: { token: 't' } } }, /also the token of "a"/],
    [{ clients: { a: { token: 't', server: ['docs'] } } }, /Did you mean "servers"/],
    [{ clients: { a: { token: 't', servers: ['doc'] } } }, /no server "doc". Did you mean "docs"/],
    [{ clients: { a: { token: 't', headers: { docs: { A: 'b' } } } } }, /only a server with a "url"/],
    [{ clients: { a: { token: 't', headers: { wiki: { A: '${UNSET}' } } } } }, /UNSET is not set/],
    [{ clients: { a: { token: 't', headers: { wiki: { A: '${EMPTY}' } } } } }, /is empty/],
    [{ jwt: { issuer: jwt.issuer } }, /audience: is missing/],
    [{ jwt: { ...jwt, scopes: { read: { servers: ['other'] } } } }, /no server "other"/],
  ])('refuses %j', (keys, message) => {
    expect(problems({ mcpServers, ...keys }, { EMPTY: '' })).toEqual([expect.stringMatching(message)]);
  });
});
