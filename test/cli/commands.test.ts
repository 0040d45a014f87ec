import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  cliCommand,
  connect,
  gate,
  type HttpProxy,
  puppet,
  type Puppet,
  requireProgram,
  requireSystem,
  runCli,
  startHttpProxy,
  startProcess,
  tempDir,
  textResource,
  textResult,
  tool,
  writeConfig,
} from '../support/index.js';
import { runOnTerminal, startOnTerminal } from './terminal.js';

const BYTES = Buffer.from([0, 255, 27, 128, 10]);
const HOSTILE = 'plain\x1b]0;title\x07\x9b2J\u202e';
const MISSING = { command: 'no-such-command' };
const node = (script: string) => ({ command: process.execPath, args: ['-e', script] });

let upstream: Puppet;
let proxy: HttpProxy;
let progressShown: ReturnType<typeof gate>;
const source = (option: string) => [option, option === '--url' ? proxy.url : proxy.configPath];
const withConfig = (mcpServers: object) => ['--config', writeConfig({ mcpServers })];

beforeAll(async () => {
  const routed = { type: 'object', properties: { region: { type: 'string', 'x-mcp-header': 'Region' } } };
  upstream = await puppet({
    era: 'modern',
    transport: 'http',
    handlers: {
      'resources/list': () => ({
        resources: Array.from({ length: 2500 }, (_, at) => ({ uri: `doc://${at}`, name: `${at}` })),
      }),
      'tools/list': () => ({
        tools: [
          tool('echo', { description: `${HOSTILE}\n${'long '.repeat(40)}` }),
          tool('routed', { inputSchema: routed }),
        ],
      }),
      'resources/read': async ({ uri }) => {
        if (uri === 'doc://none') throw Object.assign(new Error('No such page'), { code: -32602 });
        if (uri === 'doc://blob') return { contents: [{ uri, mimeType: 'image/png', blob: BYTES.toString('base64') }] };
        if (uri === 'slow://1') await sleep(150);
        return textResource(uri, uri === 'doc://large' ? 'x'.repeat(4_000_000) : `é\t${HOSTILE}`);
      },
      'tools/call': async ({ name, _meta, requestState }, { text, headers, notify }) => {
        if (name === 'fail') return { ...textResult('It broke'), isError: true };
        if (name === 'routed') return textResult(String(headers!['mcp-param-region']));
        if (name === 'later') {
          return requestState ? textResult(requestState) : { resultType: 'input_required', requestState: 'resumed' };
        }
        if (name === 'slow') {
          notify('notifications/progress', {
            progressToken: _meta.progressToken,
            progress: 1,
            total: 4,
            message: 'copying',
          });
          await progressShown.opened;
          return textResult(HOSTILE);
        }
        return `{"resultType":"complete","content":[],"structuredContent":${/"arguments":(\{.*?\})/.exec(text)![1]}}`;
      },
    },
  });
  proxy = await startHttpProxy({
    mcpServers: { up: { ...upstream.entry, cache: [{ match: 'kept://*', ttl: '1h' }] } },
  });
});

describe.each(['--config', '--url'])('with %s', (option) => {
  const run = (...args: string[]) => runCli([...args, ...source(option)]);

  it('checks', async () => {
    const { code, stdout } = await run('check');
    const counts = { tools: 2, prompts: 0, resources: 2500, resourceTemplates: 0 };
    expect(JSON.parse(stdout)).toMatchObject({
      ok: true,
      servers: [{ name: 'up', era: 'modern', startupMs: expect.any(Number), counts }],
    });
    expect(code).toBe(0);
  });

  it('lists every page', async () => {
    const { resources, tools } = JSON.parse((await run('list')).stdout);
    expect([resources.length, resources.at(-1).uri, tools[0].name]).toEqual([2500, 'mcp://up/doc://2499', 'up__echo']);
  });

  it('reads text as it is, and a blob into a file', async () => {
    expect(await run('read', 'mcp://up/doc://é')).toMatchObject({ code: 0, stdout: `é\t${HOSTILE}`, stderr: '' });
    const file = join(tempDir(), 'out');
    await run('read', 'mcp://up/doc://blob', '-o', file);
    expect(readFileSync(file)).toEqual(BYTES);
  });

  it('fails with the cause', async () => {
    expect(await run('read', 'mcp://up/doc://none')).toMatchObject({ code: 1, stdout: '', stderr: 'No such page\n' });
    expect(await run('call', 'up__fail')).toMatchObject({ code: 1, stdout: expect.stringContaining('It broke') });
  });

  it("keeps a number's digits", async () => {
    const { stdout } = await run('call', 'up__echo', '{"id":1234567890123456789}');
    expect(stdout).toBe('{"content":[],"structuredContent":{"id":1234567890123456789}}\n');
  });

  it('calls a tool that wants headers, and one that wants to be asked again', async () => {
    expect(JSON.parse((await run('call', 'up__routed', '{"region":"eu"}')).stdout)).toEqual(textResult('eu'));
    expect(JSON.parse((await run('call', 'up__later')).stdout)).toEqual(textResult('resumed'));
  });

  it('ends quietly when its reader does', async () => {
    const running = startProcess(cliCommand(['read', 'mcp://up/doc://large', ...source(option)]));
    running.child.stdout.once('data', () => running.child.stdout.destroy());
    expect([(await running.exit).code, running.stderr()]).toEqual([0, '']);
  });
});

it.each([
  [['check'], /mcp-federate setup.*--config FILE/],
  [['check', '--config', 'absent.json'], /absent\.json/],
  [['check', '--config', 'a', '--url', 'b'], /cannot be used with/],
  [['status', '--pid', 'x'], /process id is a number/],
  [['status', '--pid', '1', '--url', 'b'], /cannot be used with/],
  [['status', '--url', 'ftp://localhost'], /--url must be like/],
  [['list', 'things'], /resources, templates, tools, prompts/],
  [['call', 'up__echo', '[1]'], /must be a JSON object/],
  [['call', 'up__echo', '{id: 1}'], /must be a JSON object/],
])('%j is bad usage', async (args, message) => {
  expect(await runCli(args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
});

describe('from a config', () => {
  it('reports each broken server with its cause, output and remedy, and no secret', async () => {
    const crashing = {
      ...node('console.error("bad key", process.env.API_KEY); process.exit(3)'),
      env: { API_KEY: 'key-0123456789' },
    };
    const { code, stdout } = await runCli(['check', ...withConfig({ up: upstream.entry, missing: MISSING, crashing })]);
    expect(code).toBe(1);
    expect(JSON.parse(stdout).servers).toMatchObject([
      { ok: true },
      { ok: false, problems: [expect.stringMatching(/not found\. Install it/)] },
      { ok: false, stderr: expect.arrayContaining(['bad key [redacted]']), remedy: expect.stringContaining('by hand') },
    ]);
    expect(stdout).not.toContain('key-0123456789');
  });

  it('lists what there is, and warns of what is missing', async () => {
    const { code, stdout, stderr } = await runCli([
      'list',
      'tools',
      ...withConfig({ up: upstream.entry, missing: MISSING }),
    ]);
    expect([code, Object.keys(JSON.parse(stdout))]).toEqual([0, ['tools']]);
    expect(stderr).toMatch(/warning.* missing: .*not found/);
  });

  it.each([
    ['read', 'mcp://UP/doc://1'],
    ['call', 'up__echo'],
  ])('%s starts only the server that it needs', async (...args) => {
    const other = await puppet({ transport: 'http' });
    expect((await runCli([...args, ...withConfig({ other: other.entry, up: upstream.entry })])).code).toBe(0);
    expect(other.received).toEqual([]);
  });

  it('takes arguments from stdin', async () => {
    const running = startProcess(cliCommand(['call', 'find_resources', '-', ...source('--config')]));
    running.child.stdin.end('{"query":"2499"}');
    await running.exit;
    expect(running.stdout()).toContain('mcp://up/doc://2499');
  });

  it('ends a stubborn server on Ctrl-C', async () => {
    requireSystem('posix', 'SIGINT');
    const file = join(tempDir(), 'pid');
    const script = `process.on('SIGTERM', () => {}); setInterval(() => {}, 1e3); fs.writeFileSync(${JSON.stringify(file)}, String(process.pid))`;
    const running = startProcess(cliCommand(['check', ...withConfig({ stubborn: node(script) })]));
    await expect.poll(() => existsSync(file) && readFileSync(file, 'utf8')).toBeTruthy();
    expect((await running.stop('SIGINT')).code).toBe(130);
    expect(running.stdout()).toBe('');
    expect(() => process.kill(Number(readFileSync(file, 'utf8')), 0)).toThrow(/ESRCH/);
  });

  it('names a config that starts the proxy on itself', async () => {
    const file = join(tempDir(), 'loop.json');
    writeConfig({ mcpServers: { self: cliCommand(['serve', '--config', file]) } }, file);
    expect(await runCli(['check', '--config', file])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('in a loop'),
    });
  });
});

describe('against a running proxy', () => {
  it('shows the cache and purges it, from a bare origin too', async () => {
    const client = await connect(proxy);
    for (const uri of ['kept://a', 'kept://b']) await client.read(`mcp://up/${uri}`);
    const { host, origin } = new URL(proxy.url);
    expect((await runCli(['purge', 'kept://a', '--url', host])).stdout).toBe('{"purged":1}\n');
    expect(JSON.parse((await runCli(['status', '--url', `${origin}/`])).stdout).upstreams[0].cache.entries).toBe(1);
    expect((await runCli(['purge', '--url', proxy.url])).stdout).toBe('{"purged":1}\n');
  });

  it('presents a token, and says when the proxy refuses it or is gone', async () => {
    const [admin, plain] = ['a'.repeat(32), 'b'.repeat(32)];
    const guarded = await startHttpProxy({
      mcpServers: { up: upstream.entry },
      clients: { admin: { token: admin, admin: true }, plain: { token: plain } },
    });
    const run = (token: string | undefined, ...args: string[]) =>
      runCli([...args, '--url', guarded.url], { env: { MCP_FEDERATE_TOKEN: token } });
    expect(await run(undefined, 'list')).toMatchObject({ code: 1, stderr: expect.stringContaining('needs a token') });
    expect(await run(plain, 'list', 'prompts')).toMatchObject({ code: 0, stderr: '' });
    expect(await run(plain, 'purge')).toMatchObject({ code: 1, stderr: expect.stringMatching(/admin/) });
    expect((await run(plain, 'status', '--token', admin)).code).toBe(0);
    await guarded.stop();
    expect(await run(admin, 'status')).toMatchObject({ code: 1, stderr: expect.stringContaining('No answer from') });
  });

  it.each(['check', 'list', 'read mcp://up/doc://1', 'call up__echo', 'status', 'purge'])(
    '%s loads neither the core nor zod',
    async (line) => {
      const folder = tempDir();
      await runCli([...line.split(' '), ...source('--url')], { env: { NODE_V8_COVERAGE: folder } });
      // In the bundle, each module is a function named by its path.
      const loaded: string[] = JSON.parse(readFileSync(join(folder, readdirSync(folder)[0]!), 'utf8')).result.flatMap(
        ({ url, functions }: any) => [
          url,
          ...functions.filter(({ ranges }: any) => ranges[0].count > 0).map(({ functionName }: any) => functionName),
        ],
      );
      expect(loaded).toContainEqual(expect.stringContaining('proxies/remote.'));
      expect(
        loaded.filter((url) =>
          /node_modules\/(?!commander|eventsource-parser)|(dist|src)\/(host|upstream|downstream|cache)/.test(url),
        ),
      ).toEqual([]);
    },
  );
});

describe('on a terminal', () => {
  requireSystem('linux', "util-linux's script");
  requireProgram('script');
  const SAFE = String.raw`plain\u001b]0;title\u0007\u009b2J\u202e`;

  it('draws a table, in colour unless NO_COLOR is set', async () => {
    const args = ['check', ...withConfig({ up: upstream.entry, missing: MISSING })];
    const { code, screen } = await runOnTerminal(args);
    expect(code).toBe(1);
    expect(screen).toMatch(/^SERVER +STATE +ERA.*\nup +up +modern .* 2,500 +0\nmissing +down/);
    expect(screen).not.toContain('\x1b');
    expect((await runOnTerminal(args, {})).screen).toContain('\x1b[31mdown');
    expect(JSON.parse((await runOnTerminal([...args, '--json'])).screen).ok).toBe(false);
  });

  it('spells out control characters, fits the width and refuses a blob', async () => {
    const run = (...args: string[]) => runOnTerminal([...args, ...source('--url')]);
    expect((await run('read', 'mcp://up/doc://1')).screen).toBe(`é\t${SAFE}\n`);
    const [, row] = (await run('list', 'tools')).screen.split('\n');
    expect([row!.includes(SAFE), row!.length]).toEqual([true, 80]);
    expect(await run('read', 'mcp://up/doc://blob')).toMatchObject({
      code: 2,
      screen: expect.stringMatching(/5 B of image\/png.*-o FILE/),
    });
  });

  it.each(['--config', '--url'])("shows a call's progress with %s", async (option) => {
    progressShown = gate();
    const { raw, ended } = startOnTerminal(['call', 'up__slow', ...source(option)]);
    await expect.poll(raw).toContain('Calling up__slow: 1 of 4 copying');
    progressShown.open();
    expect((await ended).screen).toBe(`${SAFE}\n`);
  });

  it('suggests a cache rule', async () => {
    const legacy = await puppet({ handlers: { 'resources/read': upstream.handlers['resources/read']! } });
    const own = await startHttpProxy({ mcpServers: { db: legacy.entry } });
    const client = await connect(own);
    for (let round = 0; round < 9; round++) await client.read('mcp://db/slow://1');
    expect((await runOnTerminal(['status', '--url', own.url])).screen).toContain(
      'db: { "match": "slow://1", "ttl": "1m" }',
    );
  });
});
