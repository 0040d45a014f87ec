import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { elapsedMs } from '../client/load.js';
import { WrongAnswer } from '../client/session.js';
import { prefixedNames } from '../client/work.js';
import { overStdio, type Stage } from '../contenders/contender.js';
import { CLI } from '../contenders/federate.js';
import type { Pace } from '../contest.js';
import { type Command, execute } from '../processes.js';
import type { Figure } from '../report/results.js';
import { Scope } from '../scope.js';
import { median } from '../stats.js';
import type { Subjects } from './subjects.js';
import { bareNodeMs, SHORT_STARTS_A_ROUND } from './tool-list.js';
import { listTools } from './window.js';

const CLIENT_FILE = '.claude.json';

const asUser = (home: string): Pick<Command, 'cwd' | 'env'> => ({
  cwd: home,
  env: { ...process.env, HOME: home, MCP_FEDERATE_HOME: join(home, '.mcp-federate') },
});

const commandMs = (home: string, ...args: string[]): Promise<number> =>
  elapsedMs(() => execute(process.execPath, [CLI, ...args], asUser(home)));

function entryIn(home: string): Command {
  const { mcpServers } = JSON.parse(readFileSync(join(home, CLIENT_FILE), 'utf8')) as {
    mcpServers: Record<string, Command>;
  };
  const { federate, ...left } = mcpServers;
  if (!federate || Object.keys(left).length > 0) throw new WrongAnswer(`setup left ${Object.keys(left).join(', ')}`);
  return federate;
}

/** From starting the entry that `setup` wrote until its first tool list, which must have `count` tools of servers. */
const windowMs = (stage: Stage, home: string, count: number): Promise<number> =>
  Scope.run((scope) => {
    const command = { ...entryIn(home), ...asUser(home) };
    return elapsedMs(async () => {
      const client = await overStdio({ ...stage, scope }, prefixedNames(), command).connect();
      const { length } = (await listTools({ client })).filter(({ name }) => name.includes('__'));
      if (length !== count) throw new WrongAnswer(`the first list had ${length} tools, not ${count}`);
    });
  });

/** A user who has all the servers in Claude Code runs `setup`, and then opens windows. */
export async function setUp(subjects: Subjects, stage: Stage, { rounds }: Pace): Promise<Figure[]> {
  const { length: count } = await subjects.usableTools(stage);
  const [check, setup, bare, windows]: [number[], number[], number[], number[]] = [[], [], [], []];
  for (let round = 0; round < rounds; round++) {
    check.push(await commandMs(stage.scope.folder(), 'check', '--config', subjects.file));
    const home = stage.scope.folder();
    copyFileSync(subjects.file, join(home, CLIENT_FILE));
    setup.push(await commandMs(home, 'setup', '--yes', 'claude-code'));
    // The benchmark's client is not Claude Code, so its first window saves lists of its own.
    await windowMs(stage, home, count);
    for (let start = 0; start < SHORT_STARTS_A_ROUND; start++) {
      bare.push(await bareNodeMs(stage));
      windows.push(await windowMs(stage, home, count));
    }
  }
  return [
    { name: 'check', value: median(check), unit: 'ms' },
    { name: 'setup', value: median(setup), unit: 'ms' },
    subjects.ratio('setup, over check', median(setup) / median(check), { atMost: 2.5 }),
    { name: 'Bare Node', value: median(bare), unit: 'ms' },
    { name: 'The complete list', value: median(windows), unit: 'ms' },
    subjects.ratio('The complete list, over bare Node', median(windows) / median(bare), { atMost: 3 }),
  ];
}
