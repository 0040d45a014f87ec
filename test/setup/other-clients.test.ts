import { relative } from 'node:path';
import { expect, it, vi } from 'vitest';
import { parse as parseYaml, stringify as toYaml } from 'yaml';
import { CLIENTS } from '../../src/config/clients/index.js';
import { connect, startProcess } from '../support/index.js';
import { toolNames } from '../windows/setup.js';
import { newUser, offering } from './user.js';

type Keys = { command: string; args: string[] };

const named = (servers: Record<string, Keys>) => Object.entries(servers).map(([name, keys]) => ({ name, ...keys }));
const FORMS: Record<string, (servers: Record<string, Keys>) => object> = {
  vscode: (servers) => ({ inputs: [], servers }),
  zed: (servers) => ({ theme: 'One Dark', context_servers: servers }),
  continue: (servers) => ({ name: 'mine', mcpServers: named(servers) }),
  goose: (servers) => ({
    extensions: Object.fromEntries(
      named(servers).map(({ name, command, args }) => [
        name,
        { name, type: 'stdio', enabled: true, cmd: command, args },
      ]),
    ),
  }),
};

function userFileOf(id: string, home: string) {
  for (const name of ['HOME', 'USERPROFILE']) vi.stubEnv(name, home);
  for (const name of ['XDG_CONFIG_HOME', 'APPDATA', 'LOCALAPPDATA']) vi.stubEnv(name, undefined);
  const file = CLIENTS.find((client) => client.id === id)!.userFile();
  vi.unstubAllEnvs();
  return relative(home, file);
}

// The others are tried with the real programs, in test/clients.
const IDS = CLIENTS.filter(({ guards }) => !guards).map(({ id }) => id);

it.each(IDS)('%s gets its servers through the proxy, and its file back', async (id) => {
  const [user, one, two] = [newUser(), await offering('a'), await offering('b')];
  const file = userFileOf(id, user.home);
  const document = (FORMS[id] ?? ((mcpServers) => ({ mcpServers })))({ one: one.keys, two: two.keys });
  user.put(file, file.endsWith('.yaml') ? `# mine\n${toYaml(document)}` : document);
  const before = user.files();
  expect(await user.run(['setup', '--yes', id])).toMatchObject({ code: 0, stderr: '' });

  const { mcpServers, servers, context_servers, extensions } = parseYaml(user.text(file));
  const [entry, ...others]: any[] = Object.values(mcpServers ?? servers ?? context_servers ?? extensions);
  const proxy = startProcess({ command: entry.command ?? entry.cmd, args: entry.args, cwd: user.home, env: user.env });
  expect([await toolNames(await connect(proxy)), others]).toEqual([['one__a', 'two__b'], []]);
  await user.run(['setup', '--undo', '--yes']);
  expect(user.files()).toEqual(before);
});

it("a second run removes the right items from Continue's list", async () => {
  const [user, one, two] = [newUser(), await offering('a'), await offering('b')];
  const FILE = '.continue/config.yaml';
  user.put(FILE, toYaml({ mcpServers: named({ one: one.keys }) }));
  user.put('.continue/mcpServers/lone.json', one.keys);
  await user.run(['setup', '--yes', 'continue']);
  const added = [
    { name: 'two', ...two.keys, connectionTimeout: 90_000 },
    { name: 'gone', command: 'no-such-program' },
  ];
  user.put(FILE, toYaml({ mcpServers: [...parseYaml(user.text(FILE)).mcpServers, ...added] }));
  expect((await user.run(['setup', '--yes', 'continue'])).code).toBe(0);
  expect(parseYaml(user.text(FILE)).mcpServers.map(({ name }: any) => name)).toEqual(['gone', 'federate']);
});
