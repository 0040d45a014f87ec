import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import {
  connect,
  exampleServer,
  isSystem,
  requireSystem,
  startProcess,
  tempDir,
  type TestClient,
} from '../support/index.js';

let files: TestClient;
beforeAll(async () => {
  const parent = tempDir();
  const project = join(parent, 'project');
  mkdirSync(join(project, 'src'), { recursive: true });
  writeFileSync(join(project, 'src/index.ts'), 'export {};');
  writeFileSync(join(project, 'a b#.bin'), Buffer.from([0xff, 0]));
  writeFileSync(join(project, '.env'), 'hidden');
  writeFileSync(join(parent, 'outside.txt'), 'outside');
  if (isSystem('posix')) symlinkSync(join(parent, 'outside.txt'), join(project, 'link.txt'));
  files = await connect(startProcess(exampleServer('files', project)));
});

it('reads a nested path', async () => {
  const uri = 'file:///src/index.ts';
  expect(await files.read(uri)).toEqual({ contents: [{ uri, mimeType: 'text/typescript', text: 'export {};' }] });
});

it('lists visible files under URIs that read, binary ones as blobs', async () => {
  const { resources } = await files.request('resources/list');
  expect(resources).toMatchObject([{ name: 'a b#.bin' }]);
  expect((await files.read(resources[0].uri)).contents).toMatchObject([{ blob: '/wA=' }]);
});

it.each(['../outside.txt', '..%2Foutside.txt', 'link.txt', '.env', 'src', 'missing.txt'])(
  'refuses %s',
  async (path) => {
    if (path === 'link.txt') requireSystem('posix', 'symbolic links');
    await expect(files.read(`file:///${path}`)).rejects.toThrow('The project has no file');
  },
);
