import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { codeStamp } from '../../../dist/federation/surroundings/code.js';
import { tempDir } from '../../support/index.js';

const FILES = ['my server/main.js', 'my server/tools.js', 'tools.yaml', 'served/page.js'];

it.each([
  ['sh', ['-c', 'cd "my server" && node main.js'], FILES.slice(0, 2)],
  ['bash', ['-lc', "exec node 'my server/main.js' served"], FILES.slice(0, 2)],
  ['bash', ['my server/main.js'], FILES.slice(0, 2)],
  ['uvx', ['--from', './my server', 'serve'], FILES.slice(0, 2)],
  ['node', ['my server', 'tools.yaml', 'served'], FILES.slice(0, 3)],
])('the code of %s %j is %j', async (command, args, expected) => {
  const folder = tempDir();
  for (const name of ['my server', 'served']) mkdirSync(join(folder, name));
  for (const file of FILES) writeFileSync(join(folder, file), '');
  // What was looked up holds until the running code has finished.
  const stamp = async () => codeStamp({ command, args, env: {} } as any, folder);
  const counted = [];
  for (const file of FILES) {
    const before = await stamp();
    appendFileSync(join(folder, file), ' ');
    if ((await stamp()) !== before) counted.push(file);
  }
  expect(counted).toEqual(expected);
});
