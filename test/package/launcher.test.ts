import {
  chmodSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { nodeScript, repoRoot, requireSystem, runProcess, tempDir, writeConfig } from '../support/index.js';

let copy: string;

// Built in a copy, since a test edits the bundle.
beforeAll(async () => {
  copy = tempDir();
  for (const entry of ['src', 'scripts', 'package.json', 'tsconfig.json']) {
    cpSync(join(repoRoot, entry), join(copy, entry), { recursive: true });
  }
  symlinkSync(join(repoRoot, 'node_modules'), join(copy, 'node_modules'), 'junction');
  const { stderr } = await runProcess(nodeScript(join(copy, 'scripts/bundle.mjs')));
  if (stderr) throw new Error(stderr);
});

/** Serves a client that hangs up at once, and resolves to the log. */
async function serve(home: string): Promise<string> {
  const command = nodeScript(join(copy, 'dist/cli/main.js'), 'serve', '--config', writeConfig({ mcpServers: {} }));
  const { code, stderr } = await runProcess({ ...command, env: { MCP_FEDERATE_HOME: home } });
  expect(code).toBe(0);
  return stderr;
}

it("keeps its compiled code, and replaces it if it is damaged, open to others or another bundle's", async () => {
  const home = tempDir();
  await Promise.all([serve(home), serve(home), serve(home)]);
  await serve(home);
  const files = readdirSync(join(home, 'code'));
  expect(files).toHaveLength(1);
  const file = join(home, 'code', files[0]!);
  const isReplaced = async (logged = 'Shutting down') => {
    const before = statSync(file).ctimeMs;
    expect(await serve(home)).toContain(logged);
    return statSync(file).ctimeMs !== before;
  };
  expect(await isReplaced()).toBe(false);

  writeFileSync(file, readFileSync(file).fill(7, 1000, 50_000));
  expect(await isReplaced()).toBe(true);
  truncateSync(file, 2);
  expect(await isReplaced()).toBe(true);

  // V8 itself compares only the length of the source.
  const bundle = join(copy, 'dist/cli/serve.js');
  writeFileSync(bundle, readFileSync(bundle, 'utf8').replace('Shutting down', 'Shutting DOWN'));
  expect(await isReplaced('Shutting DOWN')).toBe(true);

  requireSystem('posix', 'file modes');
  chmodSync(file, 0o666);
  expect(await isReplaced('Shutting DOWN')).toBe(true);
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

it.each([-1e9, 0, 1e9])('keeps the code of twelve installations at most, dated %d ms from now', async (offset) => {
  const home = tempDir();
  mkdirSync(join(home, 'code'));
  for (let n = 0; n < 30; n++) {
    const [file, time] = [join(home, 'code', `other${n}`), new Date(Date.now() + offset)];
    writeFileSync(file, '');
    utimesSync(file, time, time);
  }
  await serve(home);
  const files = readdirSync(join(home, 'code'));
  expect([files.length, files.filter((name) => name.startsWith('other')).length]).toEqual([12, 11]);
});

it('starts where it cannot keep its code', async () => {
  expect(await serve(writeConfig('a file in the place of the folder'))).toContain('no server is enabled');
});

it('names the licence of each bundled package', () => {
  const read = (file: string) => readFileSync(join(copy, 'dist/cli', file), 'utf8');
  const unwrapped = read('bundle.js').replaceAll('\\\n', '');
  const bundled = new Set(unwrapped.match(/(?<="[^"\s]*node_modules\/)[^/"]+(?=\/(?:(?!node_modules)[^"])*"\s*\()/g));
  expect(bundled).toContain('zod');
  for (const name of bundled) expect(read('licences.txt')).toContain(`# ${name}\n`);
});
