// What a person sees and can do when a server fails: errors, `logs`, `restart`, `status` and the bare command.
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import {
  cliCommand,
  connect,
  expectMode,
  nodeScript,
  puppet,
  runCli,
  startHttpProxy,
  startProcess,
  startStdioProxy,
  tempDir,
  textResult,
  tool,
  upstreamStatus,
  writeConfig,
} from '../support/index.js';
import { openDefault, openWindow, starts, textOf, toolNames, visit } from '../windows/setup.js';

const SECRET = 'dummy-password-123';
const home = (...path: string[]) => join(process.env.MCP_FEDERATE_HOME!, ...path);
const json = async (...args: string[]) => JSON.parse((await runCli(args)).stdout);
const logs = async (...args: string[]) => (await runCli(['logs', ...args])).stdout;
const proxiesRunning = (count: number) => expect.poll(async () => (await json('status')).proxies).toHaveLength(count);

/** Does at its start what the file `mode` says: `ok`, `refuse` or `flood`. */
function database(mode = 'ok') {
  const file = join(tempDir(), 'mode');
  const set = (next: string) => writeFileSync(file, next);
  set(mode);
  return { set, entry: { ...nodeScript('test/cli/failing-server.mjs', file), env: { DB_PASSWORD: SECRET } } };
}

async function offering(names = ['a']) {
  const handlers = {
    'tools/list': () => ({ tools: names.map((name) => tool(name)) }),
    'tools/call': () => textResult('ran'),
  };
  return puppet({ capabilities: { tools: { listChanged: false } }, handlers });
}

describe.each(['legacy', 'modern'] as const)('an error for a %s client', (era) => {
  it('has the last output of a failed start, and the command that helps', async () => {
    const window = await openWindow({ mcpServers: { db: database('refuse').entry } }, { era });
    const { message } = await window.call('db__query').catch((error) => error);
    expect(message).toContain('exited with code 1');
    expect(message).toContain('Error: password [redacted] was refused');
    expect(message).toMatch(/run: mcp-federate logs db --config \S+$/);
    expect(message).not.toMatch(/^\s+at /m);
  });

  it('has the last output of a crash', async () => {
    const window = await openWindow({ mcpServers: { db: database().entry } }, { era });
    await expect(window.call('db__crash')).rejects.toThrow(/code 3[^]*\nout of memory with \[redacted\]\n.*logs db/);
    expect(textOf(await window.call('db__query'))).toMatch(/^\d+$/);
  });
});

it('shows the output of a server that callers share to an admin alone', async () => {
  const clients = { user: { token: 'user-token-0123456789' }, admin: { token: 'admin-token-0123456789', admin: true } };
  const proxy = await startHttpProxy({
    mcpServers: { db: { ...database().entry, stateless: true, isolation: 'shared' } },
    clients,
  });
  const crash = async ({ token }: { token: string }) => {
    const client = await connect(proxy, { headers: { authorization: `Bearer ${token}` } });
    return (await client.call('db__crash').catch((error) => error)).message;
  };
  expect(await crash(clients.user)).toMatch(/exited with code 3[^\n]*$/);
  expect(await crash(clients.admin)).toContain('out of memory');
});

it('lists a tool for failures only while there are any, where no other built-in tool can say so', async () => {
  const db = database('refuse');
  const window = await openWindow({ mcpServers: { db: db.entry }, resourceTools: false });
  expect((await window.request('tools/list')).tools).toEqual([
    expect.objectContaining({ name: 'failing_servers', title: 'Failing: db. Run mcp-federate' }),
  ]);
  expect(textOf(await window.call('failing_servers'))).toContain('password [redacted] was refused');
  db.set('ok');
  await proxiesRunning(1);
  expect((await runCli(['restart', 'db'])).code).toBe(0);
  expect((await window.request('tools/list')).tools.map(({ name }: any) => name)).toEqual(['db__query', 'db__crash']);
  expect(textOf(await window.call('failing_servers'))).toBe('No server is failing.');
});

describe('a flaw in one entry', () => {
  it.each([
    ['a mistyped key', (entry: any) => ({ comand: entry.command }), /comand.*"command"/],
    ['a mistyped rule', (entry: any) => ({ ...entry, deni: { tools: ['a'] } }), /deni/],
    ['a wrong kind of value', (entry: any) => ({ ...entry, args: 'x' }), /args: must be a list/],
    ['a bad duration', (entry: any) => ({ ...entry, cache: [{ ttl: 'soon' }] }), /ttl/],
    ['a bad address', () => ({ url: 'ftp://x' }), /url/],
    ['no object', () => 'npx db', /must be an object/],
  ])('costs only its server: %s', async (_, flawed, cause) => {
    const [good, bad] = [await offering(), await offering()];
    const window = await openWindow({ mcpServers: { db: flawed(bad.entry), good: good.entry } });
    expect(await toolNames(window)).toEqual(['good__a']);
    await expect(window.call('db__a')).rejects.toThrow(cause);
    expect(starts(bad)).toBe(0);
    expect(await runCli(['check', '--config', window.proxy.configPath])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(cause),
    });
  });

  it('leaves a prefix to the server that had it first, and is only a warning in an entry that is off', async () => {
    const [first, second] = [await offering(), await offering(['b'])];
    const off = { ...second.entry, disabled: true, comand: 'x', allwo: {} };
    const proxy = await startHttpProxy({ mcpServers: { db: first.entry, DB: second.entry, off } });
    expect(await toolNames(await connect(proxy))).toEqual(['db__a']);
    expect(await upstreamStatus(proxy, 'DB')).toMatchObject({
      state: 'down',
      lastError: expect.stringContaining('both have'),
    });
    expect(proxy.stderr()).toContain('allwo');
  });

  it('does not end a working server on a reload, and does not hold up other edits', async () => {
    const [db, added] = [await offering(), await offering()];
    const mcpServers = { db: db.entry, old: { comand: 'x' } };
    const window = await openWindow({ mcpServers });
    writeConfig({ mcpServers: { ...mcpServers, db: { ...db.entry, deni: {} } } }, window.proxy.configPath);
    await window.proxy.waitForStderr(/was not reloaded.*deni/);
    expect(textOf(await window.call('db__a'))).toBe('ran');
    writeConfig({ mcpServers: { ...mcpServers, added: added.entry } }, window.proxy.configPath);
    await expect.poll(() => toolNames(window)).toEqual(['db__a', 'added__a']);
  });

  it('is not one elsewhere, which stops the proxy and is logged', async () => {
    const proxy = startStdioProxy({ mcpServers: {}, cache: { maxSzie: 1 } });
    expect((await proxy.exit).code).toBe(2);
    expect(await logs()).toContain('cache.maxSzie');
  });
});

describe('logs', () => {
  it("outlast the window, without secrets or a server's escape codes", async () => {
    const window = await openWindow({ mcpServers: { db: database().entry, other: (await offering()).entry } });
    await toolNames(window);
    await window.call('db__crash').catch(() => {});
    await window.close();
    const text = await logs('db');
    expect(text).toMatch(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \[\d+\] db \| /);
    expect(text).toMatch(/db is up[^]*db \| out of memory with \[redacted\]\n.*db: the process exited with code 3/);
    expect(text).not.toContain('other');
    expect(text).not.toContain('\u001b');
    expect(await logs()).toContain('other is up');
    expect(JSON.parse(await logs('db', '--json', '-n', '1'))).toMatchObject({ server: 'db', pid: window.proxy.pid });
    expect((await runCli(['logs', 'bd'])).stderr).toContain('Nothing is logged for "bd"');
    for (const name of readdirSync(home('logs/v1'))) {
      expect(readFileSync(home('logs/v1', name), 'utf8')).not.toContain(SECRET);
      expectMode(home('logs/v1', name), 0o600);
    }
  });

  it('are followed, each line once, and are not kept when silent', async () => {
    const config = { mcpServers: { db: database().entry } };
    await visit(config, { args: ['--log-level', 'silent'] });
    const follower = startProcess(cliCommand(['logs', 'db', '--follow']));
    await follower.waitForStderr(/Nothing is logged/);
    const window = await openWindow(config);
    for (const count of [1, 2]) {
      await window.call('db__crash').catch(() => {});
      await expect.poll(() => follower.stdout().match(/out of memory/g)).toHaveLength(count);
    }
  });

  it("stay within their bound under twenty windows' floods, which push out no other server's lines", async () => {
    const quiet = await openWindow({ mcpServers: { quiet: database('refuse').entry } });
    await toolNames(quiet);
    await quiet.close();
    const config = { mcpServers: { db: { ...database('flood').entry, protocol: 'legacy' } } };
    const windows = await Promise.all(Array.from({ length: 20 }, () => openWindow(config)));
    for (let round = 0; round < 3; round++) await Promise.all(windows.map((window) => window.call('db__query')));
    await Promise.all(windows.map((window) => window.close()));
    const sizes = readdirSync(home('logs/v1')).map((name) => statSync(home('logs/v1', name)).size);
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(2 * (256 + 20 * 33) * 1024);
    expect(readdirSync(home('logs/v1')).filter((name) => name.endsWith('.older'))).toHaveLength(1);
    expect(await logs('db', '-n', '5000')).toMatch(/lines left out/);
    expect(await logs('quiet')).toContain('was refused');
  }, 120_000);
});

describe('restart', () => {
  it('restarts the server in every proxy, and no other server', async () => {
    const other = await offering();
    const config = { mcpServers: { db: database().entry, other: other.entry } };
    const clients = [await openWindow(config), await connect(await startHttpProxy(config))];
    const pids = () => Promise.all(clients.map(async (client) => textOf(await client.call('db__query'))));
    const before = await pids();
    await proxiesRunning(2);
    const others = starts(other);
    expect(await json('restart', 'db')).toMatchObject({ ok: true, proxies: [{ state: 'up' }, { state: 'up' }] });
    expect(new Set([...before, ...(await pids())]).size).toBe(4);
    expect(starts(other)).toBe(others);
  });

  it('ends saved lists, in an open window and for the next one', async () => {
    const names = ['old'];
    const config = { mcpServers: { db: (await offering(names)).entry } };
    await visit(config);
    names[0] = 'new';
    const window = await openWindow(config);
    expect(await toolNames(window)).toEqual(['db__old']);
    await proxiesRunning(1);
    await runCli(['restart', 'db']);
    expect(await toolNames(window)).toEqual(['db__new']);
    await window.close();
    names[0] = 'newer';
    await runCli(['restart', 'db', '--config', window.proxy.configPath], { cwd: tempDir() });
    expect(await visit(config)).toEqual(['db__newer']);
  });

  it('says why the server did not come back, and names the server that may be meant', async () => {
    const db = database();
    const proxy = await startHttpProxy({ mcpServers: { database: db.entry } });
    expect(await json('restart', 'database', '--url', proxy.url)).toMatchObject({ ok: true });
    db.set('refuse');
    const { code, stdout } = await runCli(['restart', 'database']);
    expect([code, stdout]).toEqual([1, expect.stringContaining('password [redacted] was refused')]);
    expect(await runCli(['restart', 'databse', '--config', proxy.configPath])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('Did you mean "database"?'),
    });
  });
});

describe('the bare command', () => {
  const expectSummary = async (code: number, text: RegExp) =>
    expect(await runCli([])).toMatchObject({ code, stdout: expect.stringMatching(text) });

  it('leads from nothing to a failure, also one of a killed proxy, and on to all being well', async () => {
    await expectSummary(0, /not set up[^]*mcp-federate setup/);
    const db = database('refuse');
    writeConfig({ mcpServers: { db: db.entry } }, home('config.json'));
    await expectSummary(0, /^All is well: 1 server/);
    const window = await openDefault();
    await toolNames(window);
    await proxiesRunning(1);
    await expectSummary(1, /^1 problem, 1 proxy running[^]*was refused/);
    await window.proxy.stop('SIGKILL');
    await expectSummary(1, /db failed .* ago[^]*was refused[^]*mcp-federate restart db\n/);
    expect(await json('status')).toMatchObject({
      proxies: [],
      failures: [{ server: 'db', time: expect.any(Number), cause: expect.stringContaining('code 1') }],
    });
    db.set('ok');
    expect((await runCli(['restart', 'db'])).code).toBe(0);
    await expectSummary(0, /^All is well.*\nFailed lately, and started since: db/);
  });

  it('names a flaw before any window has met it, and forgets a server that is gone', async () => {
    writeConfig({ mcpServers: { db: { comand: 'x' } } }, home('config.json'));
    await expectSummary(1, /^1 problem[^]*comand.*"command"/);
    writeConfig({ mcpServers: { db: { command: 'no-such-program-here' } } }, home('config.json'));
    expect((await runCli(['check'])).code).toBe(1);
    await expectSummary(1, /"no-such-program-here" was not found/);
    writeConfig({ mcpServers: {} }, home('config.json'));
    await expectSummary(0, /^All is well/);
    writeConfig('{ "mcpServers": ', home('config.json'));
    await expectSummary(1, /The config has a flaw/);
  });

  it('names a login that a running server has stopped accepting', async () => {
    const wiki = await puppet({ transport: 'http', handlers: { 'tools/list': () => ({ tools: [tool('a')] }) } });
    writeConfig({ mcpServers: { wiki: wiki.entry }, resourceTools: false }, home('config.json'));
    const window = await openDefault();
    await toolNames(window);
    wiki.intercept = (_, response) => response.writeHead(401).end();
    await expect(window.call('wiki__a')).rejects.toThrow(/mcp-federate login wiki/);
    expect((await window.request('tools/list')).tools.at(-1).title).toContain('wiki');
    await window.close();
    await expectSummary(1, /wiki failed[^]*mcp-federate login wiki/);
  });
});
