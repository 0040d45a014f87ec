// This version beside the last release, which is built from the repository's history.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { configSamples, problemsOf } from '../docs/manual.js';
import {
  cacheStatus,
  connect,
  nodeScript,
  puppet,
  repoRoot,
  requireProgram,
  startProcess,
  tempDir,
  textResource,
  textResult,
  tool,
  writeConfig,
} from '../support/index.js';
import { startRedis } from '../support/redis.js';
import { INSTALL_TIMEOUT_MS, run } from './npm.js';

const RELEASE = '401551b';
const URI = 'mcp://notes/note://1';
const isInHistory = spawnSync('git', ['cat-file', '-e', RELEASE], { cwd: repoRoot }).status === 0;
let release: string;

requireProgram('git');
beforeEach(({ skip }) => skip(!isInHistory, `this copy's history lacks commit ${RELEASE}`));
beforeAll(async () => {
  if (!isInHistory) return;
  release = tempDir();
  await run(release, 'git', 'clone', '--quiet', '--no-checkout', repoRoot, '.');
  await run(release, 'git', 'checkout', '--quiet', RELEASE);
  await run(release, 'npm', 'ci', '--prefer-offline', '--no-audit', '--no-fund');
}, INSTALL_TIMEOUT_MS);

it("loads every config of that release's manual", () => {
  const configs = configSamples(release);
  expect(configs.length).toBeGreaterThan(10);
  expect(configs.flatMap(({ text }) => problemsOf(text))).toEqual([]);
});

describe.each(['one home', 'one Redis'])('on %s', (store) => {
  const redis = store === 'one Redis' && requireProgram('redis-server');

  it("the two end each other's entries", async () => {
    let text = 'first';
    const { entry } = await puppet({
      era: 'modern',
      handlers: {
        'tools/list': () => ({ tools: [tool('declared'), tool('undeclared')] }),
        'resources/read': ({ uri }) => textResource(uri, text),
        'tools/call': (params) => ((text = params.arguments.text), textResult('written')),
      },
    });
    const notes = { ...entry, cache: { ttl: '1h' }, writes: { declared: { resources: ['note://*'] } } };
    const config = writeConfig({ mcpServers: { notes }, cache: redis ? { redis: (await startRedis(redis)).url } : {} });
    const open = (root: string) => {
      const env = redis ? { MCP_FEDERATE_HOME: tempDir() } : {};
      return connect(startProcess({ ...nodeScript(join(root, 'dist/cli/main.js'), 'serve', '--config', config), env }));
    };
    const [older, newer] = [await open(release), await open(repoRoot)];
    for (const [at, [writer, reader]] of [[older, newer] as const, [newer, older] as const].entries()) {
      for (const name of ['declared', 'undeclared']) {
        await expect.poll(async () => cacheStatus(await reader.read(URI))).toBe('hit');
        await writer.call(`notes__${name}`, { text: `${name} ${at}` });
        expect(await reader.readText(URI)).toBe(`${name} ${at}`);
      }
    }
  });
});
