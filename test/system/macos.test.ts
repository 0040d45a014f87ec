import { copyFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { offering } from '../setup/user.js';
import { connect, isSystem, requireProgram, requireSystem, tempDir, textResult } from '../support/index.js';
import { toolNames } from '../windows/setup.js';
import { type Mac, newMac, SUPPORT } from './mac.js';
import { type Layout, LAYOUTS } from './node-layouts.js';

requireSystem('linux', 'a Node that runs from any folder');
requireProgram('git');

const DESKTOP = `${SUPPORT}/Claude/claude_desktop_config.json`;
const SETUP = ['setup', '--yes'];
// As text, both of the others sort after the newest.
const [ANCIENT, OLD, NEW] = ['8.17.0', '22.9.0', '22.10.0'];

const nodeFile = join(tempDir(), 'node');
beforeAll(() => {
  if (isSystem('linux')) copyFileSync(process.execPath, nodeFile);
});

/** Returns the terminal's PATH. */
function install(mac: Mac, layout: Layout, version: string) {
  const prefix = layout.prefix(version);
  mac.installNode(prefix);
  if (!layout.global || version === OLD) mac.installProxy(layout.global ?? prefix);
  return layout.use(mac, prefix, version);
}

async function macWith(layout: Layout) {
  const [mac, { keys }] = [newMac(nodeFile), await offering('one')];
  const server = { command: 'npx', args: keys.args };
  const path = install(mac, layout, OLD);
  async function run(args: string[], folder = '') {
    const result = await mac.type(path, args, folder);
    expect(result).toMatchObject({ code: 0, stderr: '' });
    return result.stdout;
  }
  return { mac, server, path, run };
}

describe.each(Object.entries(LAYOUTS))('with Node from %s', (_, layout) => {
  it.each(['setup', 'import'])("the entry of %s works on launchd's PATH, and after an upgrade", async (command) => {
    const { mac, server, path, run } = await macWith(layout);
    mac.put(DESKTOP, { mcpServers: { one: server } });
    // Two forgotten Nodes: the same installer's, and one further back on the PATH.
    for (const prefix of [layout.prefix(ANCIENT), 'usr/local']) mac.installNode(prefix);
    path.push('usr/local/bin');

    const printed = await run(command === 'setup' ? SETUP : ['import', '--json']);
    const written = command === 'setup' ? mac.read(DESKTOP) : JSON.parse(JSON.parse(printed).sources[0].snippet);
    async function nodesInUse() {
      const proxy = mac.launch(written.mcpServers.federate);
      expect(await (await connect(proxy)).call('one__one')).toEqual(textResult('ran'));
      const nodes = [readlinkSync(`/proc/${proxy.pid}/exe`), mac.text('server-node').trim()];
      await proxy.stop();
      return nodes;
    }
    const both = (version: string) => Array(2).fill(mac.at(`${layout.prefix(version)}/bin/node`));

    expect(await nodesInUse()).toEqual(both(OLD));
    mac.remove(layout.prefix(OLD));
    install(mac, layout, NEW);
    expect(await nodesInUse()).toEqual(both(NEW));
  });
});

it('says what to do when an upgrade has removed the proxy too', async () => {
  const layout = LAYOUTS.nvm!;
  const { mac, server, run } = await macWith(layout);
  mac.put(DESKTOP, { mcpServers: { one: server } });
  await run(SETUP);
  mac.remove(layout.prefix(OLD));
  mac.installNode(layout.prefix(NEW));
  const proxy = mac.launch(mac.read(DESKTOP).mcpServers.federate);
  expect([(await proxy.exit).code, proxy.stderr()]).toEqual([1, expect.stringMatching(/Install it, and run .*setup/)]);
});

it("finds, edits and restores clients' files where macOS has them, and not where Linux does", async () => {
  const { mac, server, run } = await macWith(LAYOUTS.Homebrew!);
  const tables = {
    [DESKTOP]: 'mcpServers',
    [`${SUPPORT}/Code/User/mcp.json`]: 'servers',
    [`${SUPPORT}/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json`]: 'mcpServers',
    '.config/zed/settings.json': 'context_servers',
  };
  const linux = '.config/Claude/claude_desktop_config.json';
  for (const [file, table] of Object.entries(tables)) mac.put(file, { [table]: { one: server } });
  mac.put(linux, { mcpServers: { other: server } });
  const texts = () => [linux, ...Object.keys(tables)].map(mac.text);
  const before = texts();

  const { sources } = JSON.parse(await run(['import', '--json']));
  expect(sources.map(({ file }: any) => file).sort()).toEqual(Object.keys(tables).map(mac.at).sort());
  await run([...SETUP, 'claude-desktop', 'vscode', 'cline', 'zed']);
  for (const [file, table] of Object.entries(tables)) expect(Object.keys(mac.read(file)[table])).toContain('federate');
  expect(mac.text(linux)).toBe(before[0]);
  await run(['setup', '--undo', '--yes']);
  expect(texts()).toEqual(before);
});

// Linux has no file system at hand that ignores case, so a link stands for the other spelling.
describe('a path typed in another case', () => {
  async function macWithProject() {
    const own = await macWith(LAYOUTS.Homebrew!);
    own.mac.repository('Code/Shop');
    own.mac.link('code', 'Code');
    own.mac.link('Code/shop', 'Code/Shop');
    return own;
  }

  it('is the same project in the config', async () => {
    const { mac, server, run } = await macWithProject();
    mac.put('.claude.json', {});
    mac.put('.mcp-federate/config.json', {
      mcpServers: {},
      projects: { [mac.at('code/shop')]: { mcpServers: { one: server } } },
    });
    await run([...SETUP, 'claude-code']);
    const entry = mac.read('.claude.json').mcpServers.federate;
    const toolsIn = async (folder: string) => toolNames(await connect(mac.launch(entry, mac.at(folder))));
    expect([await toolsIn('Code/Shop'), await toolsIn('Code')]).toEqual([['one__one'], []]);
  });

  it("is the same project in Claude Code's file", async () => {
    const { mac, server, run } = await macWithProject();
    const project = { mcpServers: { own: server }, disabledMcpServers: ['off'] };
    mac.put('.claude.json', { mcpServers: { off: server }, projects: { [mac.at('code/shop')]: project } });
    await run(SETUP, 'Code/Shop');
    const entry = mac.read('.claude.json').mcpServers.federate;
    const toolsIn = async (folder: string) => toolNames(await connect(mac.launch(entry, mac.at(folder))));
    expect([await toolsIn('Code/Shop'), await toolsIn('Code')]).toEqual([['own__one'], ['off__one']]);
    expect(await run(SETUP, 'Code/Shop')).toContain('nothing to change');
  });

  it("is the project's own folder on the PATH, which other projects do not get", async () => {
    const { mac, server, path, run } = await macWithProject();
    mac.put(DESKTOP, { mcpServers: { one: server } });
    path.push('code/shop/.venv/bin', 'code/tools');
    await run(SETUP, 'Code/Shop');
    expect(mac.text('.mcp-federate/bin/mcp-federate')).toContain(mac.at('code/tools'));
    expect(mac.text('.mcp-federate/bin/mcp-federate')).not.toContain('.venv');
  });

  it('is the same config to status', async () => {
    const { mac, run } = await macWithProject();
    mac.put('Code/Shop/mcp.json', { mcpServers: {} });
    const args = [mac.at('homebrew/bin/mcp-federate'), 'serve', '--config', mac.at('code/Shop/mcp.json')];
    const proxy = mac.launch({ command: mac.at('homebrew/bin/node'), args });
    await connect(proxy);
    const status = async () => JSON.parse(await run(['status', '--config', mac.at('Code/shop/mcp.json')])).proxies;
    await expect.poll(status).toMatchObject([{ pid: proxy.pid }]);
  });
});
