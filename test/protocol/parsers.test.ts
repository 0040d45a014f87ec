import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { NestingError, scan } from '../../src/protocol/json/scan.js';
import { asArray, asObject, Bulk, type Json, parse, stringify } from '../../src/protocol/json/json.js';
import { LineReader } from '../../src/protocol/lines.js';
import { decode, sniffId } from '../../src/protocol/messages.js';
import { made } from '../support/arbitraries.js';

const attempt = (work: () => unknown) => {
  try {
    return { value: work() };
  } catch {
    return 'refused';
  }
};

const numberText = fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,20})?([eE][+-]?\d{1,3})?$/);
const stringText = made(['"', '\\', '[', '{', '}', '1.10', 'é', '🙂', '\n', ',"id":7}', '$1']).map((text) =>
  JSON.stringify(text),
);
/** JSON as `JSON.stringify` would lay it out, but with numbers of any spelling. */
const { jsonText } = fc.letrec<{ jsonText: string }>((tie) => ({
  jsonText: fc.oneof(
    { maxDepth: 5 },
    fc.oneof(numberText, stringText, fc.constantFrom('true', 'false', 'null')),
    fc.array(tie('jsonText'), { maxLength: 4 }).map((items) => `[${items.join()}]`),
    fc
      .uniqueArray(fc.tuple(fc.constantFrom('a', 'id', '__proto__', 'constructor'), tie('jsonText')), {
        selector: ([key]) => key,
      })
      .map((members) => `{${members.map(([key, value]) => `"${key}":${value}`).join()}}`),
  ),
}));
const debris = made(
  [
    '{',
    '}',
    '[',
    ']',
    '"',
    '\\',
    ':',
    ',',
    '-',
    '+',
    '0',
    '1',
    '.',
    'e',
    'E',
    ' ',
    '\n',
    '\f',
    'true',
    'nul',
    'l',
    '"a"',
    '1.10',
  ],
  8,
);

describe('JSON', () => {
  it('gives back the text that it read, digit for digit', () => {
    fc.assert(
      fc.property(jsonText, (text) => {
        expect(stringify(parse(text))).toBe(text);
      }),
    );
  });

  it('accepts what JSON.parse accepts, with the same meaning', () => {
    const agrees = (text: string) => {
      expect(attempt(() => JSON.parse(stringify(parse(text))))).toEqual(attempt(() => JSON.parse(text)));
    };
    fc.assert(fc.property(debris, agrees), { numRuns: 5000 });
  });

  it('reads a long string, as text or as bytes, as JSON.parse would', () => {
    const flaws = made(['\\', '"', 'n', 'u', '00e9', '\n', '\u0001', 'é', '🙂', ':', ',', '}', '1.10'], 4);
    const stray = fc.constantFrom([], [], [], [0xff], [0xc3]);
    fc.assert(
      fc.property(flaws, flaws, stray, jsonText, (inside, after, bytes, beside) => {
        const head = Buffer.from(`{"é":{"b":{"beside":${beside},"text":"${'x'.repeat(20_000)}${inside}`);
        const message = Buffer.concat([head, Buffer.from(bytes), Buffer.from(`"${after.slice(3)}}}}`)]);
        const expected = attempt(() => JSON.parse(message.toString()));
        for (const source of [message, message.toString()]) {
          expect(attempt(() => JSON.parse(stringify(parse(source, Infinity, true))))).toEqual(expected);
        }
      }),
    );
  });

  it('agrees with JSON.parse on valid text with one change', () => {
    const change = fc.constantFrom(
      '',
      ...'{}[]",:\\/ubx0-+.eE \t\r\u0000\u001f\u007f\ufeff'.split(''),
      '\\u00e9',
      '\\u00g9',
    );
    fc.assert(
      fc.property(jsonText, fc.nat(), fc.nat(1), change, (valid, place, removed, added) => {
        const at = place % (valid.length + 1);
        const bytes = Buffer.from(valid.slice(0, at) + added + valid.slice(at + removed));
        // A scan that lets a flaw through would pass it on inside a bulk, where JSON.parse never sees it.
        expect(attempt(() => void scan(bytes, Infinity, true))).toEqual(
          attempt(() => void JSON.parse(bytes.toString())),
        );
      }),
      { numRuns: 8000 },
    );
  });

  it('judges every byte at every place in a string as JSON.parse does', () => {
    for (const neighbour of [0x20, 0x21, 0x5d, 0x80, 0xff]) {
      for (let place = 1; place <= 8; place++) {
        const texts = Array.from({ length: 256 }, (_, byte) =>
          Buffer.alloc(12, neighbour)
            .fill('"', 0, 1)
            .fill('"', 11)
            .fill(byte, place, place + 1),
        );
        expect(texts.map((bytes) => attempt(() => void scan(bytes, 1, true)))).toEqual(
          texts.map((bytes) => attempt(() => void JSON.parse(bytes.toString()))),
        );
      }
    }
  });

  it('refuses exactly what is nested too deep', () => {
    const depthOf = (value: Json | undefined): number =>
      typeof value === 'object' && value ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;
    fc.assert(
      fc.property(jsonText, (inner) => {
        const text = `[${inner}]`;
        const depth = depthOf(JSON.parse(text));
        expect(stringify(parse(text, depth))).toBe(text);
        expect(() => parse(text, depth - 1)).toThrow(NestingError);
      }),
    );
  });
});

describe('a bulk', () => {
  const PADDING = '{"n":1},'.repeat(2100);
  const bulkOf = (items: string[]) => {
    const text = `[${PADDING}${items.join()}]`;
    const bulk = asObject(asObject(parse(`{"result":{"contents":${text}}}`, Infinity, true))?.result)?.contents;
    expect(bulk).toBeInstanceOf(Bulk);
    return { text, bulk: bulk as Bulk };
  };

  it('keeps its text, also once it is opened, and then shows changes', () => {
    fc.assert(
      fc.property(jsonText, (item) => {
        const { text, bulk } = bulkOf([item]);
        expect(stringify(bulk)).toBe(text);
        asArray(bulk).push(7);
        expect(stringify(bulk)).toBe(`${text.slice(0, -1)},7]`);
      }),
      { numRuns: 100 },
    );
  });

  it("rewrites its items' own URIs however they are spelt, and nothing else", () => {
    const key = fc.constantFrom(
      '"uri"',
      '"\\u0075ri"',
      '"\\u0075\\u0072\\u0069" ',
      '"u\\u0072i"',
      '"ur\\u0069"',
      '"url"',
      '"uri2"',
      '"\\"uri"',
    );
    const value = fc.oneof(stringText, fc.constantFrom('"a:\\/\\/b"', '"\\ud83d"', '7', '{"uri":"deeper"}'));
    const item = fc.tuple(key, value, fc.boolean()).map(([name, uri, nested]) => {
      const object = `{"text":"\\"uri\\":\\"x\\"",${name}: ${uri}}`;
      return nested ? `[${object}]` : object;
    });
    fc.assert(
      fc.property(fc.array(item, { minLength: 1 }), (items) => {
        const { text, bulk } = bulkOf(items);
        const expected = JSON.parse(text).map((each: any) =>
          typeof each.uri === 'string' ? { ...each, uri: `p/${each.uri}` } : each,
        );
        expect(JSON.stringify(JSON.parse(stringify(bulk.withItemUris((uri) => `p/${uri}`))))).toBe(
          JSON.stringify(expected),
        );
      }),
      { numRuns: 200 },
    );
  });
});

describe('messages', () => {
  const idText = fc.oneof(fc.stringMatching(/^[1-9]\d{0,20}$/), stringText);
  const sniffed = (text: string) => {
    const id = sniffId(text, text);
    return id === undefined ? undefined : stringify(id);
  };

  it('finds the id beside one large member, in any order and spacing', () => {
    const order = fc.shuffledSubarray([0, 1, 2, 3], { minLength: 4 });
    fc.assert(
      fc.property(idText, jsonText, order, fc.constantFrom('', ' '), (id, body, places, gap) => {
        const params = `"params":{"id":9,"pad":"${'x'.repeat(600)}","body":${body},"last":{"a":1,"id":8}}`;
        const members = ['"jsonrpc":"2.0"', '"method":"tools/call"', `"id":${gap}${id}`, params];
        expect(sniffed(`{${gap}${places.map((at) => members[at]).join(`,${gap}`)}${gap}}\r`)).toBe(id);
      }),
    );
  });

  it('never takes an id from inside a message that has none', () => {
    fc.assert(
      fc.property(jsonText, (body) => {
        expect(sniffed(`{"jsonrpc":"2.0","method":"m","params":${body}}`)).toBeUndefined();
      }),
    );
  });

  it('calls anything else invalid, without throwing', () => {
    fc.assert(
      fc.property(fc.oneof(debris, jsonText), (text) => {
        expect(new Set([decode(Buffer.from(text), 3)].flat().map(({ kind }) => kind))).toEqual(new Set(['invalid']));
      }),
    );
  });
});

describe('lines', () => {
  it('finds the same lines however the bytes are cut, and names those that are too long', () => {
    const LIMIT = 700;
    const line = fc.tuple(fc.nat(), fc.nat(300), fc.boolean()).map(([id, size, idFirst]) => {
      const result = `"result":"${'é🙂'.repeat(size)}"`;
      return { id, text: idFirst ? `{"id":${id},${result}}` : `{${result},"id":${id}}\r` };
    });
    const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 3000 })), {
      minLength: 1,
    });
    fc.assert(
      fc.property(
        fc.array(line, { maxLength: 5 }),
        sizes,
        fc.constantFrom('\n', '\n\r\n'),
        (lines, cuts, separator) => {
          const seen: unknown[] = [];
          const see = (item: unknown) => seen.push(item);
          const reader = new LineReader(LIMIT, (bytes) => see(bytes.toString()), see);
          const bytes = Buffer.from(lines.map(({ text }) => text).join(separator));
          for (let at = 0, turn = 0; at < bytes.length; turn++) {
            reader.push(bytes.subarray(at, (at += cuts[turn % cuts.length]!)));
          }
          reader.flush();
          expect(seen).toEqual(lines.map(({ id, text }) => (Buffer.byteLength(text) > LIMIT ? id : text)));
        },
      ),
      { numRuns: 200 },
    );
  });
});
