import fc from 'fast-check';
import { expect, it } from 'vitest';
import { outline } from '../../../src/federation/outline/outline.js';
import { select } from '../../../src/federation/outline/select.js';
import { times, URI } from './samples.js';

const RUNS = { seed: 25, numRuns: 60 };
const KEYS = ['id', 'name', 'a/b', '~0', '__proto__', '名前', 'rows', ''];
const FILLERS = ['', ' word', ' 漢字', ' 😀', ' "q" \\', '\nnext line'];

/** A document of some tens of kilobytes, whose leaves all differ. */
const documents = fc.infiniteStream(fc.noBias(fc.nat())).map((numbers) => {
  const below = (limit: number): number => numbers.next().value % limit;
  const leaves: string[] = [];
  const make = (size: number, depth: number): string => {
    if (size <= 1 || depth > 5) {
      const leaf = below(3) ? `v${leaves.length}z` : `90071992547409${10_000 + leaves.length}`;
      leaves.push(leaf);
      return leaf.startsWith('v')
        ? JSON.stringify(leaf + FILLERS[below(6)]!.repeat(below(50) ? below(30) : 5000))
        : leaf;
    }
    const kind = below(5);
    const count = kind < 2 ? 1 + below(KEYS.length) : 1 + below(below(2) ? 4 : size);
    const members = times(count, () => make(size / count, depth + 1));
    if (kind === 2) return `[${members.join()}]`;
    if (kind === 3) return depth > 2 ? `[${members.join(', ')}]` : JSON.stringify(`[${members.join()}]`);
    return `{${members.map((member, at) => `${JSON.stringify(KEYS[at] ?? `k${at}`)}:${member}`).join(',\n')}}`;
  };
  const texts = times(1 + below(2) * below(4), () => ['', 'Result: '][below(2)] + make(300, 0));
  return { texts, leaves };
});

it('an outline keeps its bound, and its pointers resolve', async () => {
  await fc.assert(
    fc.asyncProperty(documents, async ({ texts }) => {
      const text = await outline(texts, URI);
      expect(Buffer.byteLength(text)).toBeLessThanOrEqual(8000);
      expect(Buffer.from(text).toString()).toBe(text);
      const pointers = [
        ...text.matchAll(/^(?:Example, )?(\/[^\s*]*)(?: \(shortened\))?: (?:["[{]|array|object|text|string)/gm),
      ];
      for (const [, pointer] of pointers.slice(0, 10)) await select(texts, { pointer });
    }),
    RUNS,
  );
});

it('one find gives any leaf first, at a pointer that holds it', async () => {
  await fc.assert(
    fc.asyncProperty(
      documents,
      fc.array(fc.nat(), { minLength: 5, maxLength: 5 }),
      async ({ texts, leaves }, picks) => {
        for (const find of picks.map((pick) => leaves[pick % leaves.length]!)) {
          const found = await select(texts, { find });
          expect(found).toMatch(/^1 match/);
          expect(found).toContain(find);
          const pointer = /\n(?:In )?(\/[^\s:]*)/.exec(found)?.[1] ?? '';
          expect(await select(texts, { pointer })).toContain(find);
        }
      },
    ),
    RUNS,
  );
});

it('any text keeps the bound', async () => {
  const piece = fc.oneof(
    fc.constantFrom(...'[]{}(),:|"\'\\\n\t#1'.split(''), 'ERROR '),
    fc.string({ unit: 'grapheme' }),
  );
  const text = fc
    .tuple(fc.array(piece, { maxLength: 30 }), fc.nat(2000))
    .map(([pieces, count]) => pieces.join('').repeat(count));
  await fc.assert(
    fc.asyncProperty(fc.array(text, { maxLength: 4 }), async (texts) => {
      expect(Buffer.byteLength(await outline(texts, URI))).toBeLessThanOrEqual(8000);
    }),
    RUNS,
  );
});
