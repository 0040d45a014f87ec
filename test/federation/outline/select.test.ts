import { describe, expect, it } from 'vitest';
import { select } from '../../../src/federation/outline/select.js';
import { FORMS, ticket, times } from './samples.js';

const tickets = [JSON.stringify({ total: 80, rows: times(80, ticket) })];
const firstMatch = async (texts: string[], find: string) => (await select(texts, { find })).split('\n')[1];

describe.each(FORMS)('in %s', (_, texts, pointer) => {
  it('find gives the item with its pointer', async () => {
    const match = await firstMatch(texts, 'TOPIC-41X');
    expect(match).toMatch(new RegExp(`^${pointer}[: ]`));
    expect(match).toContain('7041');
  });

  it('pointer gives the value', async () => {
    expect(await select(texts, { pointer: `${pointer}/title` })).toBe(ticket(41).title);
  });

  it('fields keeps only those members', async () => {
    expect(await select(texts, { fields: ['title'] })).toContain(`\n${pointer}: {"title":"${ticket(41).title}"}\n`);
  });
});

describe('find', () => {
  it('puts the row with that id before those with that quantity or those digits', async () => {
    const rows = times(5000, (at) => ({ id: 4999 - at, quantity: at % 50 }));
    expect(await firstMatch([JSON.stringify(rows)], '42')).toBe('/4957: {"id":42,"quantity":7}');
  });

  it('puts the line with that number before times and longer numbers, with its neighbours', async () => {
    const log = times(5000, (at) => `10:42:00 job ${4999 - at} done`).join('\n');
    expect(await select([log], { find: '42' })).toMatch(
      /^.*\n4957- .*job 43 done\n4958: .*job 42 done\n4959- .*job 41 done\n/,
    );
  });

  it('takes words from different fields', async () => {
    expect(await select(tickets, { find: 'person1 area2 closed', fields: ['id'] })).toBe(
      '1 match, best first.\n/rows/57: {"id":7057}',
    );
  });

  it('gives a window of a huge line', async () => {
    const found = await select([`${'hay '.repeat(99_999)}needle ${'hay '.repeat(99_999)}`], { find: 'needle' });
    expect(found).toMatch(/^1 match.*\n1, from character [\d,]+: ….{300}needle.{300}…$/);
  });

  it('gives the lines of a long string, and the prose around JSON', async () => {
    const texts = [`Careful now: ${JSON.stringify({ file: times(9000, (at) => `line ${at}`).join('\n') })}`];
    expect(await select(texts, { find: 'line 8000' })).toContain('In /file:\n8000- line 7999\n8001: line 8000\n');
    expect(await select(texts, { find: 'careful' })).toContain('1: Careful now:');
  });

  it('reaches the bottom of deep JSON', async () => {
    expect(await select([`${'['.repeat(50_000)}"pearl"${']'.repeat(50_000)}`], { find: 'pearl' })).toContain(
      '["pearl"]',
    );
  });

  it('reads no pattern, and says when nothing matches', async () => {
    expect(await select(tickets, { find: '.*' })).toMatch(/^No match for "\.\*"/);
    expect(await select(tickets, { find: '7001', pointer: '/rows/2' })).toMatch(/^No match for "7001" in "\/rows\/2"/);
  });
});

describe('pointer and fields', () => {
  it('keep the digits of numbers', async () => {
    const row = '{"id":9007199254740993123,"price":1.10}';
    for (const query of [{ pointer: '/0' }, { find: '1.10' }, { fields: ['id', 'price'] }]) {
      expect(await select([`[${row}]`], query)).toContain(row);
    }
  });

  it('take __proto__ as a key like any other', async () => {
    const texts = ['[{"__proto__":{"a":"own"},"b":1}]'];
    expect(await select(texts, { pointer: '/0/__proto__/a' })).toBe('own');
    expect(await select(texts, { fields: ['__proto__'] })).toContain('/0: {"__proto__":{"a":"own"}}');
    await expect(select(texts, { pointer: '/0/constructor' })).rejects.toThrow('has no "constructor"');
  });

  it("take the paths of an outline's table", async () => {
    expect(await select(tickets, { pointer: '/rows/1', fields: ['owner/login', 'tags/*/name'] })).toContain(
      '{"owner/login":"person1","tags/*/name":["area1"]}',
    );
  });

  it('give no bare JSON array', async () => {
    expect(await select(['{"a":"[1]"}'], { pointer: '/a' })).toBe('The value at "/a":\n[1]');
  });

  it('pick members of a wide object', async () => {
    const wide = JSON.stringify(Object.fromEntries(times(500, (at) => [`k${at}`, at])));
    expect(await select([wide], { fields: ['k7', 'k9'] })).toContain('{"k7":7,"k9":9}');
  });

  it('read quoted cells', async () => {
    const csv = `id,note\r\n${times(99, (at) => `${at},"a, ""b""\nc"\r\n`).join('')}`;
    expect(await select([csv], { pointer: '/98/note' })).toBe('a, "b"\nc');
  });

  it('decode a long string whole', async () => {
    const text = '\\"\n\u0001é😀'.repeat(40_000);
    expect(await select([JSON.stringify({ text })], { pointer: '/text' })).toBe(text);
  });

  it.each([
    [{ pointer: '/items' }, 'Its keys are "total", "rows"'],
    [{ pointer: '/rows/80' }, 'indexes 0 to 79'],
    [{ pointer: '/rows/01' }, 'indexes 0 to 79'],
    [{ pointer: 'rows' }, 'as in "/rows"'],
    [{ pointer: '/total/x' }, 'use "find"'],
    [{ fields: ['name!'] }, '"id", "title"'],
  ])('say what exists for %j', async (query, hint) => {
    await expect(select(tickets, query)).rejects.toMatchObject({
      code: -32602,
      message: expect.stringContaining(hint),
    });
  });
});
