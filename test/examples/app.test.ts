import { crc32, inflateSync } from 'node:zlib';
import { beforeAll, expect, it } from 'vitest';
import { connect, exampleServer, startProcess, type TestClient } from '../support/index.js';

let app: TestClient;
beforeAll(async () => {
  app = await connect(startProcess(exampleServer('app')));
});

it('reads its settings as JSON', async () => {
  expect(JSON.parse(await app.readText('config://app'))).toMatchObject({ name: 'Example app' });
});

it.each(['file://readme', 'file://readme/'])('reads %s as Markdown', async (uri) => {
  const { contents } = await app.read(uri);
  expect(contents).toMatchObject([{ mimeType: 'text/markdown', text: expect.stringMatching(/^# /) }]);
});

it.each(['file://logo.png', 'file://logo.png/'])('reads %s as a well-formed PNG', async (uri) => {
  const png = Buffer.from((await app.read(uri)).contents[0].blob, 'base64');
  expect(png.toString('latin1', 0, 8)).toBe('\x89PNG\r\n\x1a\n');

  const chunks = new Map<string, Buffer>();
  for (let start = 8; start < png.length;) {
    const end = start + 8 + png.readUInt32BE(start);
    expect(png.readUInt32BE(end)).toBe(crc32(png.subarray(start + 4, end)));
    chunks.set(png.toString('latin1', start + 4, start + 8), png.subarray(start + 8, end));
    start = end + 4;
  }
  expect([...chunks.keys()]).toEqual(['IHDR', 'IDAT', 'IEND']);
  // Sixteen rows, each a filter byte and sixteen one-bit pixels.
  expect(inflateSync(chunks.get('IDAT')!)).toHaveLength(16 * 3);
});

it('reports a different health on every read', async () => {
  expect(await app.readText('status://health')).not.toBe(await app.readText('status://health'));
});
