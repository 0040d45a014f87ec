import { describe, expect, it } from 'vitest';
import { ConfigError } from '../../../src/config/errors.js';
import { type Edit, edited } from '../../../src/config/files/edit/edit.js';

const pathOf = (dotted: string) => dotted.split('.').map((key) => (/^\d+$/.test(key) ? Number(key) : key));
const insert = (path: string, value: unknown, after?: string): Edit => ({
  op: 'insert',
  path: pathOf(path),
  value,
  after,
});
const append = (path: string, value: unknown, after?: unknown): Edit => ({
  op: 'append',
  path: pathOf(path),
  value,
  after,
});
const remove = (path: string): Edit => ({ op: 'remove', path: pathOf(path) });
const SERVER = { command: 'n', args: ['a', 'b'] };

type Row = [name: string, before: string, edits: Edit | Edit[], after: string];

const JSON_ROWS: Row[] = [
  [
    'a new file',
    '',
    insert('s.f', SERVER),
    '{\n  "s": {\n    "f": {\n      "command": "n",\n      "args": ["a", "b"]\n    }\n  }\n}\n',
  ],
  ['only comments', '// mine\n', insert('a', 1), '// mine\n{\n  "a": 1\n}\n'],
  [
    'an empty object',
    '{\n    "s": {},\n    "n": 1\n}',
    insert('s.f', { a: 1 }),
    '{\n    "s": {\n        "f": {\n            "a": 1\n        }\n    },\n    "n": 1\n}',
  ],
  [
    'tabs and a trailing comma',
    '{\n\t"a": 1, // one\n}\n',
    insert('b', { c: 2 }),
    '{\n\t"a": 1, // one\n\t"b": {\n\t\t"c": 2\n\t},\n}\n',
  ],
  [
    'a comment without a comma',
    '{\n  "a": 1 // one, two\n}\n',
    insert('b', 2),
    '{\n  "a": 1, // one, two\n  "b": 2\n}\n',
  ],
  [
    'one line',
    '{ "id": 1234567890123456789 }',
    insert('f', SERVER),
    '{ "id": 1234567890123456789, "f": { "command": "n", "args": ["a", "b"] } }',
  ],
  ['a minified file', '{"a":1.10}', insert('f', SERVER), '{"a":1.10,"f":{"command":"n","args":["a","b"]}}'],
  [
    'entries of one line each',
    '{\n  "a": { "x": 1 }\n}',
    insert('b', { x: 2 }),
    '{\n  "a": { "x": 1 },\n  "b": { "x": 2 }\n}',
  ],
  [
    'lists of one item a line',
    '{\n  "a": [\n    "x"\n  ]\n}',
    insert('b', ['y']),
    '{\n  "a": [\n    "x"\n  ],\n  "b": [\n    "y"\n  ]\n}',
  ],
  [
    'a member after another',
    '{\n  "a": 1, // a\n  // c\n  "c": 3\n}',
    insert('b', 2, 'a'),
    '{\n  "a": 1, // a\n  "b": 2,\n  // c\n  "c": 3\n}',
  ],
  ['an item after another', '{ "l": ["a", "c"] }', append('l', 'b', 'a'), '{ "l": ["a", "b", "c"] }'],
  ['an item after none', '{ "l": ["a"] }', append('l', 'b', 'x'), '{ "l": ["a", "b"] }'],
  ['a missing list', '{ "a": 1 }', append('p.l', 'b'), '{ "a": 1, "p": { "l": ["b"] } }'],
  ['commas first', '{ "a": 1\n, "c": 3\n}', [insert('b', 2, 'a'), remove('c')], '{ "a": 1\n, "b": 2\n}'],
  ['an undefined member', '{}', insert('a', { b: undefined, c: 1 }), '{\n  "a": {\n    "c": 1\n  }\n}'],
  [
    'a key of Object',
    '{ "a": 1 }',
    [insert('__proto__', 1), insert('constructor', 2)],
    '{ "a": 1, "__proto__": 1, "constructor": 2 }',
  ],
  [
    'removing the first',
    '{\n  // kept\n  "a": { /* goes */ }, // goes\n  "b": 2\n}',
    remove('a'),
    '{\n  // kept\n  "b": 2\n}',
  ],
  ['removing the last', '{\n  "a": 1, // a\n  "b": 2\n  // end\n}', remove('b'), '{\n  "a": 1 // a\n  // end\n}'],
  ['removing before a trailing comma', '{\n  "a": 1,\n  "b": 2,\n}', remove('b'), '{\n  "a": 1,\n}'],
  ['removing the only one', '{\n  "s": {\n    "a": 1\n  }\n}', remove('s.a'), '{\n  "s": {}\n}'],
  ['removing within a line', '{ "l": [1, 2, 3, 4] }', [remove('l.3'), remove('l.0')], '{ "l": [2, 3] }'],
];

const TOML_ROWS: Row[] = [
  [
    'a new file',
    '',
    insert('s.f', { ...SERVER, env: { 'A.B': '"\\' } }),
    '[s.f]\ncommand = "n"\nargs = ["a", "b"]\n\n[s.f.env]\n"A.B" = "\\"\\\\"\n',
  ],
  [
    'no tables',
    'id = 1234567890123456789 # long',
    insert('s.f', { a: 1 }),
    'id = 1234567890123456789 # long\n\n[s.f]\na = 1',
  ],
  [
    'a table among its siblings',
    '[s.a]\nx = 1\n\n# other\n[o]\n',
    insert('s.f', { x: 2 }),
    '[s.a]\nx = 1\n\n[s.f]\nx = 2\n\n# other\n[o]\n',
  ],
  [
    'a table after another',
    '[s.a]\n[s.a.env]\n\n[s.c]\n',
    insert('s.b', {}, 'a'),
    '[s.a]\n[s.a.env]\n\n[s.b]\n\n[s.c]\n',
  ],
  ['a pair', '[t]\n  a = 1 # a\n\n[t.u]\n', insert('t.b', true), '[t]\n  a = 1 # a\n  b = true\n\n[t.u]\n'],
  ['a pair at the top', '[t]\n', insert('a', 1), 'a = 1\n[t]\n'],
  ['a pair of a table without a header', '[t.u]\n', insert('t.a', 1), '[t.u]\n\n[t]\na = 1\n'],
  ['inline tables', '[s]\na = { x = 1 }\n', insert('s.f', { x: 2 }), '[s]\na = { x = 1 }\nf = { x = 2 }\n'],
  [
    'within an inline table',
    's = { a = { x = 1 }, b = 2 }\n',
    [insert('s.f', { x: 2 }), remove('s.a')],
    's = { b = 2, f = { x = 2 } }\n',
  ],
  [
    'dotted keys',
    's.a.x = 1\ns.a.y = 2\nz = 1\n',
    [insert('s.f', { x: 2 }), remove('s.a')],
    's.f = { x = 2 }\nz = 1\n',
  ],
  ['an array', 'l = [\n  "a", # a\n]\n', append('l', 'b'), 'l = [\n  "a", # a\n  "b",\n]\n'],
  [
    'an array of tables',
    '[[r]]\nn = 1\n[r.x]\n\n[[r]]\nn = 3\n',
    append('r', { n: 2 }, { n: 1, x: {} }),
    '[[r]]\nn = 1\n[r.x]\n\n[[r]]\nn = 2\n\n[[r]]\nn = 3\n',
  ],
  ['a missing array of tables', '# rules\n', append('r', { n: 1 }), '# rules\n\n[[r]]\nn = 1\n'],
  ['removing one of an array of tables', '[[r]]\nn = 1\n\n[[r]]\nn = 2\n', remove('r.0'), '[[r]]\nn = 2\n'],
  [
    'removing a scattered table',
    'a = 1\n\n[s."x"]\nt = """\n[o]\n"""\n\n# o\n[o]\n\n[s.x.env]\nK = "v"\n',
    remove('s.x'),
    'a = 1\n\n# o\n[o]\n',
  ],
  [
    'replacing the only table',
    'a = 1\n\n[s.x]\nb = 1\n',
    [remove('s.x'), insert('s.f', { b: 2 })],
    'a = 1\n\n[s.f]\nb = 2\n',
  ],
];

const YAML_ROWS: Row[] = [
  [
    'a new file',
    '',
    append('s', { name: 'f', args: ['on', '1'] }),
    's:\n  - name: f\n    args:\n      - "on"\n      - "1"\n',
  ],
  [
    'a member',
    's:\n    a:\n        x: 007 # a\n\n# next\nn: 1\n',
    insert('s.f', { x: 1 }),
    's:\n    a:\n        x: 007 # a\n    f:\n        x: 1\n\n# next\nn: 1\n',
  ],
  [
    'a member after another',
    'a: |\n  text\nc: 1234567890123456789',
    insert('b', 2, 'a'),
    'a: |\n  text\nb: 2\nc: 1234567890123456789',
  ],
  [
    'a list that is not indented',
    's:\n- name: a\n  # inner\nn: 1\n',
    append('s', { name: 'f', l: ['x'] }),
    's:\n- name: a\n- name: f\n  l:\n  - x\n  # inner\nn: 1\n',
  ],
  ['a key without a value', 's: # none\nn: 1\n', append('s', 'a'), 's: # none\n  - a\nn: 1\n'],
  ['empty brackets', 's: {} # none\n', insert('s.a', 1), 's: # none\n  a: 1\n'],
  ['flow style', 's: [a, { b: 1 }]\n', [append('s', 'c', 'a'), remove('s.2')], 's: [a, "c"]\n'],
  ['document markers', '---\na: 1\n...\n', insert('b', 2), '---\na: 1\nb: 2\n...\n'],
  ['an anchor elsewhere', 'd: &d\n  x: 1\ne:\n  <<: *d\n', insert('e.z', 2), 'd: &d\n  x: 1\ne:\n  <<: *d\n  z: 2\n'],
  [
    'removing an item',
    's:\n  # a\n  - name: a # goes\n    x: 1\n  # b\n  - name: b\n',
    remove('s.0'),
    's:\n  # a\n  # b\n  - name: b\n',
  ],
  ['removing the only item', 's: # all\n  - a\nn: 1\n', remove('s.0'), 's: [] # all\nn: 1\n'],
  ['removing the key behind a dash', 's:\n  - a: 1\n    b: 2\n', remove('s.0.a'), 's:\n  - b: 2\n'],
];

describe.each([
  ['x.json', JSON_ROWS],
  ['x.toml', TOML_ROWS],
  ['x.yaml', YAML_ROWS],
])('%s', (file, rows) => {
  it.each(rows)('%s', (_, before, edits, after) => {
    expect(edited(file, before, [edits].flat())).toBe(after);
  });

  it.each(rows.filter(([, before]) => before.includes('\n')))('%s, with CRLF and a BOM', (_, before, edits, after) => {
    const windows = (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;
    expect(edited(file, windows(before), [edits].flat())).toBe(windows(after));
  });
});

it.each([
  ['x.json', '{\n"a": hunter2 }', insert('b', 1), 'x.json cannot be edited: line 2 is not valid JSON.'],
  ['x.toml', '\na = hunter2', insert('b', 1), 'line 2 is not valid TOML'],
  ['x.yaml', 'a: "hunter2', insert('b', 1), 'is not valid YAML'],
  ['x.json', '{ "a": "hunter2" }', insert('a', 1), 'x.json: a cannot be edited: it exists already.'],
  ['x.json', '{ "a": "hunter2" }', insert('a.b', 1), 'a is not an object'],
  ['x.json', '["hunter2"]', insert('a', 1), 'the document is not an object'],
  ['x.json', '{ "a": "hunter2" }', append('a', 1), 'it is not a list'],
  ['x.json', '{}', remove('a'), 'it is missing'],
  ['x.json', '{}', insert('a', 1, 'b'), 'b, which it must follow, is missing'],
  ['x.json', '{ "a": 1, "a": "hunter2" }', remove('a'), 'a repeated key'],
  ['x.json', '{ "s": {}, "s": {} }', insert('s.a', 1), 'a repeated key'],
  ['x.toml', 's = { a.x = 1, a.y = "hunter2" }', remove('s.a'), 'a dotted key in an inline table'],
  ['x.toml', '', insert('a', null), 'TOML has no null'],
  ['x.yaml', 'a: 1\na: hunter2\n', remove('a'), 'line 2 repeats a key'],
  ['x.yaml', 'a: &a\n  x: hunter2\nb: *a\n', insert('a.z', 1), 'an anchor'],
  ['x.yaml', 'a: &a hunter2\nb: *a\n', remove('a'), 'an anchor'],
  ['x.yaml', 'a: &a\n  x: hunter2\nb:\n  <<: *a\n', remove('b.x'), 'an anchor'],
])('refuses %s with %j', (file, text, edit, message) => {
  const run = () => edited(file, text, [edit]);
  expect(run).toThrow(ConfigError);
  expect(run).toThrow(message);
  expect(run).not.toThrow('hunter2');
});
