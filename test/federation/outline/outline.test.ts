import { describe, expect, it } from 'vitest';
import { outline } from '../../../src/federation/outline/outline.js';
import { FORMS, ticket, times, URI } from './samples.js';

async function outlined(...texts: string[]) {
  const text = await outline(texts, URI);
  expect(Buffer.byteLength(text)).toBeLessThanOrEqual(8000);
  expect(Buffer.from(text).toString()).toBe(text);
  return text;
}

describe('an outline', () => {
  it('begins with prose that names the size, the URI and the ways to get more', async () => {
    const text = await outlined(JSON.stringify(times(80, ticket)));
    expect(text).toMatch(/^This is an outline of a large result \(57\.\d KB\)/);
    for (const word of [URI, 'read_resource', '`find`', '`pointer`', '`fields`']) expect(text).toContain(word);
  });

  it.each(FORMS)("has every row's id beside its title for %s", async (_, texts) => {
    const text = await outlined(...texts);
    for (const { id, title } of times(80, ticket)) expect(text).toContain(`${id}\t${title}`);
  });

  it('has one whole example, and names the fields that it leaves out', async () => {
    const text = await outlined(JSON.stringify({ rows: times(80, ticket) }));
    expect(text).toContain(`/rows: array of 80 items\nExample, /rows/0: ${JSON.stringify(ticket(0))}\n`);
    expect(text).toMatch(/fields? not in the table[^]*body/);
  });

  it('counts the rows that do not fit, and shows the last', async () => {
    const text = await outlined(JSON.stringify(times(5000, ticket)));
    const missing = Number(/… ([\d,]+) of 5,000 items not shown/.exec(text)![1]!.replace(',', ''));
    expect(text.match(/^\d+\t/gm)).toHaveLength(5000 - missing);
    expect(text).toContain('4999\t11999\tTicket about topic-4999x');
    expect(text).toContain('area1, area2, area3, area4');
  });

  it('gives rows of different types one column for the same thing', async () => {
    const rows = times(90, (at) => ({
      id: at,
      [`type${at % 3}`]: { spans: [{ text: `text ${at}` }] },
      pad: 'x'.repeat(400),
    }));
    expect(await outlined(JSON.stringify(rows))).toMatch(/\t\*\/spans\/\*\/text\n0\t0\ttext 0\n1\t1\ttext 1\n/);
  });

  it('keeps the digits of numbers', async () => {
    const text = await outlined(
      `[${times(60, (at) => `{"id":90071992547409930${10 + at},"price":1.10,"pad":"${'x'.repeat(500)}"}`).join()}]`,
    );
    expect(text).toContain('9007199254740993069');
    expect(text).toContain('"price":1.10');
  });

  it("has a log's head, tail and rare failure, and counts the other lines", async () => {
    const lines = times(20_000, (at) => `12:00:${at % 60} INFO request ${at} served`);
    lines[12_345] = '12:00:45 ERROR the disk is full';
    const text = await outlined(lines.join('\n'));
    for (const at of [0, 12_345, 19_999]) expect(text).toContain(`\n${at + 1}: ${lines[at]}\n`);
    expect(text).toContain(
      `20,000 lines, of which ${(20_000 - text.match(/^\d+: /gm)!.length).toLocaleString('en')} are not`,
    );
  });

  it.each([
    ['a diff', (name: string) => `diff --git a/${name} b/${name}`],
    ['Markdown', (name: string) => `## ${name}`],
    ['a page snapshot', (name: string) => `- heading "${name}" [level=2]`],
  ])('has every landmark of %s', async (_, landmark) => {
    const landmarks = times(40, (at) => landmark(`part${at}`));
    const text = await outlined(
      landmarks.map((line) => `${line}\n${times(100, (at) => `+ filler ${at.toString(36)}\n`).join('')}`).join(''),
    );
    for (const line of landmarks) expect(text).toContain(line);
  });

  it('has both ends of one huge line', async () => {
    expect(await outlined(`first ${'middle '.repeat(100_000)}last`)).toMatch(
      /1: first middle.*…\[[\d,]+ more characters\].*last\n$/,
    );
  });

  it.each(['👩‍👩‍👧', '🇯🇵', '漢', 'é'.normalize('NFD')])('never cuts inside %s', async (character) => {
    const run = `${character.repeat(10)} `;
    for (const text of [run.repeat(2000), JSON.stringify(times(99, () => ({ name: run.repeat(30) })))]) {
      expect((await outlined(text)).replaceAll(character, '')).toMatch(/^[\t\n -~…]+$/);
    }
  });

  it.each([
    ['deep arrays', ['['.repeat(100_000) + ']'.repeat(100_000)], 'not shown'],
    ['deep objects', [`${'{"a":'.repeat(50_000)}1${'}'.repeat(50_000)}`], 'not shown'],
    [
      'a wide object',
      [JSON.stringify(Object.fromEntries(times(50_000, (at) => [`k${at}`, at])))],
      'of 50,000 items not shown',
    ],
    ['a huge key', [JSON.stringify({ ['k'.repeat(50_000)]: 1 })], 'not shown'],
    ['thousands of blocks', times(9000, (at) => `note ${at}`), 'of 9,000 items not shown'],
    ['brackets that never close', ['[" {'.repeat(50_000)], 'more characters'],
    ['no text', [], '0 B'],
  ])('says what it leaves out of %s', async (_, texts, note) => {
    expect(await outlined(...texts)).toContain(note);
  });

  it('lets other work run meanwhile', async () => {
    let hasRun = false;
    setImmediate(() => (hasRun = true));
    await outlined(JSON.stringify(times(2000, ticket)));
    expect(hasRun).toBe(true);
  });
});
