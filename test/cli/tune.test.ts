import { chmodSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { addCacheRules } from '../../src/config/files/add-rules.js';
import { loadConfig } from '../../src/config/load.js';
import { LocalStore } from '../../src/cache/stores/local/store.js';
import { Observations } from '../../src/federation/advice/observations.js';
import { Log } from '../../src/telemetry/log.js';
import {
  cacheStatus,
  cliCommand,
  connect,
  puppet,
  requireSystem,
  runCli,
  startProcess,
  tempDir,
  textResource,
  textResult,
  tool,
  writeConfig,
} from '../support/index.js';
import { starts } from '../windows/setup.js';
import { runOnTerminal } from './terminal.js';

const READ_ONLY = { annotations: { readOnlyHint: true } };
/** Three repeats of such a call are worth a rule. */
const SLOW_MS = 350;
const SECRET = 'sk-0123456789abcdef';

/** `save` changes what `count` says, `clock` changes by itself, and `query` only reads but does not say so. */
async function setup(keys: object = {}) {
  const state = { saves: 0, ticks: 0, ms: SLOW_MS };
  const tools = [...['find', 'count', 'clock'].map((name) => tool(name, READ_ONLY)), tool('query'), tool('save')];
  const answers: Record<string, () => number> = {
    save: () => ++state.saves,
    count: () => state.saves,
    clock: () => ++state.ticks,
  };
  const upstream = await puppet({
    capabilities: { tools: {}, prompts: {}, resources: {} },
    handlers: {
      'tools/list': () => ({ tools }),
      'prompts/list': () => ({ prompts: [{ name: 'greet' }] }),
      'resources/templates/list': () => ({ resourceTemplates: [{ name: 'doc', uriTemplate: 'doc://{id}' }] }),
      'tools/call': ({ name }) => sleep(state.ms, textResult(`private answer ${answers[name]?.()}`)),
      'prompts/get': () => sleep(state.ms, { messages: [] }),
      'resources/read': ({ uri }) => sleep(state.ms, textResource(uri, `${uri === 'doc://now' && ++state.ticks}`)),
    },
  });
  const env = { MCP_FEDERATE_HOME: tempDir(), TOKEN: SECRET };
  const entry = { ...upstream.entry, env: { API_TOKEN: '${TOKEN}' }, ...keys };
  const file = writeConfig({ mcpServers: { s: entry } });
  const open = async () => {
    const proxy = startProcess(cliCommand(['serve', '--config', file], { env }));
    const client = await connect(proxy);
    const call = (...names: string[]) =>
      Promise.all(
        names.map(async (name) => {
          const result = await client.call(`s__${name}`, { q: 'private argument' });
          return result._meta && cacheStatus(result);
        }),
      );
    return { client, call, close: () => client.close().then(() => proxy.exit) };
  };
  // As in a shell that lacks the variables of the client.
  const run = (...args: string[]) => runCli(args, { env: { MCP_FEDERATE_HOME: env.MCP_FEDERATE_HOME } });
  const tune = async (...args: string[]) => JSON.parse((await run('tune', '--config', file, ...args)).stdout);
  const edit = (more: object) => writeConfig({ mcpServers: { s: { ...entry, ...more } } }, file);
  const history = () => {
    const store = new LocalStore({ home: env.MCP_FEDERATE_HOME, log: new Log(() => {}), maxBytes: 0 });
    return new Observations(store, () => loadConfig(file)).history();
  };
  return { upstream, state, env, file, open, run, tune, edit, history };
}

const repeat = async (times: number, work: (round: number) => Promise<unknown>) => {
  for (let round = 0; round < times; round++) await work(round);
};

const rulesOf = ({ servers: [{ rules }] }: any): string[] =>
  rules.map(({ rule }: any) => rule.match ?? rule.tools?.[0] ?? rule.prompts[0]).sort();

describe('tune', () => {
  it('turns the repeats of several windows into rules, after which the next window starts no server', async () => {
    const { upstream, file, open, tune, edit } = await setup();
    const [first, second] = await Promise.all([open(), open()]);
    const greet = { name: 's__greet', arguments: { who: 'Ada' } };
    for (const { call, client } of [first, second]) {
      await repeat(2, () => Promise.all([call('count', 'clock', 'find'), client.request('prompts/get', greet)]));
    }
    await second.call('save');
    await Promise.all([first.close(), second.close()]);
    const third = await open();
    await repeat(4, () => third.call('count', 'find', 'query'));
    await third.close();

    const started = starts(upstream);
    const advice = await tune();
    expect([advice.observed, rulesOf(advice)]).toEqual([29, ['count', 'find', 'greet']]);
    expect(advice.servers[0]).toMatchObject({
      changing: [{ kind: 'tools', name: 'clock', cached: false }],
      keepOnWrite: [{ name: 'find', rereads: 4 }],
      writers: [{ tool: 'query', calls: 4, lost: { rereads: 7 }, repeated: { rereads: 3 } }],
    });

    edit({ readOnlyTools: ['query'] });
    expect((await tune('--write')).written).toBe(4);
    const written = readFileSync(file, 'utf8');
    expect(written).not.toMatch(/keepOnWrite|writes|clock/);
    expect([(await tune('--write')).written, readFileSync(file, 'utf8'), starts(upstream)]).toEqual([
      0,
      written,
      started,
    ]);

    for (const expected of ['miss', 'hit']) {
      const window = await open();
      expect(await window.call('find', 'count', 'query')).toEqual([expected, expected, expected]);
      await window.close();
    }
    expect(starts(upstream)).toBe(started + 1);
  });

  it('proposes nothing that covers a change which the cache would miss, or that a rule already decides', async () => {
    const { open, tune, edit } = await setup({ cache: { match: 'doc://never', ttl: '0s' } });
    const { client, call, close } = await open();
    const read = (id: string) => client.read(`mcp://s/doc://${id}`);
    await repeat(4, () => Promise.all([call('count'), ...['a', 'b', 'now', 'never'].map(read)]));
    await call('save');
    await call('count');
    await close();
    expect(rulesOf(await tune())).toEqual(['count', 'doc://a', 'doc://b']);
    edit({ writes: { save: {} } });
    expect(rulesOf(await tune())).toEqual(['doc://a', 'doc://b']);
    edit({ cache: false });
    expect(await tune('--write')).toMatchObject({ written: 0, servers: [{ rules: [] }] });
  });

  it('names a _meta key that splits the cache, keeps no contents, and forgets on purge', async () => {
    const { env, file, open, run, tune, history } = await setup();
    const { client, call, close } = await open();
    await repeat(4, (round) =>
      Promise.all([
        client.request('tools/call', {
          name: 's__find',
          arguments: { q: 1 },
          _meta: { turn: `private ${round}`, locale: 'private' },
        }),
        client.read(`mcp://s/doc://${SECRET}/a?private=1`),
      ]),
    );
    await repeat(4, () => call('query'));
    const { screen } = await runOnTerminal(['status', '--config', file], { ...env, NO_COLOR: '1' });
    expect(screen).toMatch(/"query" emptied the cache 4 times.*"readOnlyTools"[^]*"turn" split 3 repeats/);
    // A window that is still open is asked for what it has not saved yet.
    const advice = await tune();
    await close();
    expect([rulesOf(advice), advice.servers[0].ignoreMeta]).toMatchObject([['doc://*/a?*'], [{ key: 'turn' }]]);

    const stored = JSON.stringify(history());
    expect([stored.includes('query'), /private|sk-/.test(stored)]).toEqual([true, false]);
    await run('purge');
    expect((await tune()).observed).toBe(0);
  });

  it('only samples a flood of calls, but counts every write', async () => {
    const { state, open, tune, history } = await setup();
    const { call, close } = await open();
    state.ms = 0;
    await Promise.all(Array.from({ length: 50 }, () => repeat(40, () => call('query'))));
    await close();
    expect((await tune()).observed).toBe(2000);
    expect(history().observations.length).toBeLessThan(2000);
  });

  it('stays within its bound, and still knows what changed by itself', async () => {
    const config = loadConfig(writeConfig({ mcpServers: { s: { command: 'x' } } }));
    const observations = new Observations(undefined, () => config);
    for (let at = 0; at < 9000; at++) {
      const answer = Math.min(at, 1);
      observations.add({ server: 's', kind: 'prompts', target: 'p', start: at, end: at, request: 'r', answer });
      if (at % 1000 === 999) await observations.save();
    }
    expect(observations.history().observations.length).toBeLessThanOrEqual(4000);
    expect(observations.history().changing).toMatchObject([{ target: 'p' }]);
  });
});

describe('the edit of --write', () => {
  const [A, B] = ['{ "tools": ["a"], "ttl": "1m" }', '{ "prompts": ["b"], "ttl": "1m" }'];
  const entry = (body: string) =>
    `\uFEFF// é\r\n{\r\n\t"servers": {\r\n\t\t"s": {${body.replaceAll('\n', '\r\n\t\t')}}\r\n\t}\r\n}`;

  it.each([
    ['\n\t"command": "x" // why, oh\n', `\n\t"command": "x", // why, oh\n\t"cache": [\n\t\t${A},\n\t\t${B}\n\t]\n`],
    [' "command": "x" ', ` "command": "x", "cache": [${A}, ${B}] `],
    [
      '\n\t"cache": { "ttl": "1h" }, // one\n\t"command": "x",\n',
      `\n\t"cache": [\n\t\t{ "ttl": "1h" },\n\t\t${A},\n\t\t${B}\n\t], // one\n\t"command": "x",\n`,
    ],
    [
      '"command": "x", "cache": [\n\t{ "ttl": "1h" }, /* all */\n\t// more\n]',
      `"command": "x", "cache": [\n\t{ "ttl": "1h" }, /* all */\n\t// more\n\t${A},\n\t${B},\n]`,
    ],
    ['"command": "x", "cache": [ // none\n]', `"command": "x", "cache": [ // none\n\t${A},\n\t${B}\n]`],
    ['"command": "x", "cache": false', '"command": "x", "cache": false'],
  ])('changes nothing else in %j', (before, after) => {
    const [file, link] = [writeConfig(entry(before)), join(tempDir(), 'link.json')];
    requireSystem('posix', 'symbolic links and file modes');
    chmodSync(file, 0o640);
    symlinkSync(file, link);
    addCacheRules(link, new Map([['s', [A, B]]]));
    expect([readFileSync(file, 'utf8'), statSync(file).mode & 0o777]).toEqual([entry(after), 0o640]);
    expect(loadConfig(link).servers).toHaveLength(1);
  });
});
