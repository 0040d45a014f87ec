import { expect, it } from 'vitest';
import { scan } from '../../src/protocol/json/scan.js';

function accepts(read: () => unknown): boolean {
  try {
    read();
    return true;
  } catch {
    return false;
  }
}

/** The strings on which the scan and `JSON.parse` disagree. Each character of `inside` stands for one byte. */
function misjudged(insides: string[]): string[] {
  return insides.filter((inside) => {
    const bytes = Buffer.from(`"${inside}"`, 'latin1');
    return accepts(() => scan(bytes, 1, true)) !== accepts(() => JSON.parse(bytes.toString()));
  });
}

const BYTES = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(byte));
const PLAIN = 'x'.repeat(40);

it.each(['', '\\', '\\u', '\\u0', '\\u0a', '\\u0aF', '\\\\', '\\u0aF9'])(
  'judges every byte after %j in a long string as JSON.parse does',
  (before) => {
    const places = [PLAIN, `${PLAIN}x`];
    expect(misjudged(places.flatMap((head) => BYTES.map((byte) => `${head}${before}${byte}000${PLAIN}`)))).toEqual([]);
  },
);

it('follows an escape wherever it lies in a long string, and up to its end', () => {
  const pieces = ['\\"', '\\\\', '\\\\"', '\\', '\\x', '\\u00e9', '\\u00e', '\\u00"', '\\u', '\n', '"'];
  const insides = Array.from({ length: 70 }, (_, length) =>
    pieces.flatMap((piece) => ['', PLAIN].map((tail) => 'x'.repeat(length) + piece + tail)),
  );
  expect(misjudged(insides.flat())).toEqual([]);
});

it('refuses a string that never ends, and names the place of a fault', () => {
  for (let length = 0; length < 70; length++) {
    const text = `"${'x'.repeat(length)}`;
    expect(() => scan(Buffer.from(text), 1, true)).toThrow(`Unexpected end at byte ${length + 1} `);
    expect(() => scan(Buffer.from(`${text}\t${PLAIN}"`), 1, true)).toThrow(`"\\t" at byte ${length + 1} `);
  }
});
