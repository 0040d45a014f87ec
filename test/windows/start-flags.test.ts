import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import {
  connect,
  nodeScript,
  puppet,
  repoRoot,
  startProcess,
  tempDir,
  type TestClient,
  textResult,
  tool,
  writeConfig,
} from '../support/index.js';
import { toolNames, visit } from './setup.js';

/** Runs the command without giving Node an option. V8's tag changes with its flags. */
const REPORTER = `
  const { cachedDataVersionTag, setFlagsFromString } = require('node:v8');
  const before = cachedDataVersionTag();
  process.on('exit', () => {
    // A proxy sets this one some seconds after its first work.
    setFlagsFromString('--heap-growing-percent=0');
    console.error(JSON.stringify({ defaults: cachedDataVersionTag() === before }));
  });
  require(${JSON.stringify(join(repoRoot, 'dist/cli/main.js'))});
`;

/** Whether a second window ends under the flags that it began with. */
async function endsWithDefaults(
  use: (client: TestClient) => Promise<unknown>,
  { description = '', start = 'auto', NODE_OPTIONS = '' } = {},
): Promise<boolean> {
  const upstream = await puppet({
    capabilities: { tools: {} },
    handlers: { 'tools/list': () => ({ tools: [{ ...tool('a'), description }] }), 'tools/call': () => textResult('a') },
  });
  const config = { mcpServers: { s: { ...upstream.entry, start } } };
  // The flags depend on there being compiled code, which other tests may replace in the folder that all share.
  const env = { NODE_OPTIONS, MCP_FEDERATE_HOME: tempDir() };
  await visit(config, { env });
  const script = join(tempDir(), 'reporter.cjs');
  writeFileSync(script, REPORTER);
  const proxy = startProcess({ ...nodeScript(script, 'serve', '--config', writeConfig(config)), env });
  const client = await connect(proxy);
  expect(await toolNames(client)).toEqual(['s__a']);
  await use(client);
  await client.close();
  expect((await proxy.exit).code).toBe(0);
  // V8 complains in plain text of a flag that it does not know.
  const lines = proxy.stderr().trim().split('\n');
  return lines.map((line) => JSON.parse(line)).at(-1).defaults;
}

const lists = (client: TestClient) => client.request('prompts/list');

it("a window that only lists keeps V8's flags for the start", async ({ skip }) => {
  skip(parseInt(process.versions.node) > 24, 'the flags are set only up to Node 24');
  expect(await endsWithDefaults(lists)).toBe(false);
});

it("a call brings back V8's defaults, also if it starts no server", async () => {
  expect(await endsWithDefaults((client) => client.call('find_resources', { query: 'a' }))).toBe(true);
});

it.each([
  ['a server starts', { start: 'eager' }],
  ['a saved list is large', { description: 'long '.repeat(200_000) }],
  ['Node has been given options', { NODE_OPTIONS: '--max-old-space-size=500' }],
])('V8 has its own flags if %s', async (_, options) => {
  expect(await endsWithDefaults(lists, options)).toBe(true);
});
