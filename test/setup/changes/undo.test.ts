import {
  chmodSync,
  chownSync,
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
} from 'node:fs';
import { join } from 'node:path';
import { parse } from 'jsonc-parser';
import { describe, expect, it } from 'vitest';
import type { Edit } from '../../../src/config/files/edit/edit.js';
import { apply, planUndo, undo, whyNotWritable } from '../../../src/setup/changes/changes.js';
import { requireSystem } from '../../support/index.js';
import { homeWith } from './files.js';

const PROXY = { command: 'mcp-federate' };
const SWAP: Edit[] = [
  { op: 'insert', path: ['s', 'federate'], value: PROXY },
  { op: 'remove', path: ['s', 'db'] },
];
const CLIENT = '{\n  "n": 1,\n  "s": {\n    "db": { "password": "hunter2" }\n  }\n}\n';
const step = (file: string, edits = SWAP, client = 'a') => ({ client, file, edits });
const modeOf = (file: string) => statSync(file).mode & 0o777;

describe('applying', () => {
  it('keeps a link, mode and owner, and shows new files and backups to the user alone', async () => {
    requireSystem('posix', 'symbolic links, modes and owners');
    const home = homeWith({ 'dotfiles/a.json': CLIENT });
    const target = home.path('dotfiles/a.json');
    symlinkSync('dotfiles/a.json', home.path('a.json'));
    chmodSync(target, 0o664);
    if (process.getuid?.() === 0) chownSync(target, 1234, 1234);
    const { uid, gid } = statSync(target);
    const { backups } = await home.setUp(step('a.json'), step('new/b.json', SWAP.slice(0, 1)));

    expect(lstatSync(home.path('a.json')).isSymbolicLink()).toBe(true);
    expect(JSON.parse(home.read('dotfiles/a.json')).s).toEqual({ federate: PROXY });
    expect(statSync(target)).toMatchObject({ uid, gid });
    const backup = join(backups, '1-a.json');
    expect([target, home.path('new/b.json'), backups, backup].map(modeOf)).toEqual([0o664, 0o600, 0o700, 0o600]);
    expect(readFileSync(backup, 'utf8')).toBe(CLIENT);
  });

  it('writes nothing if any file has changed since the plan', async () => {
    const home = homeWith({ 'a.json': CLIENT, 'b.json': CLIENT });
    const prepared = home.prepared([step('a.json'), step('b.json')]);
    home.change('b.json', '1', '2');
    const before = home.tree();
    await expect(apply(prepared)).rejects.toThrow('b.json has changed since it was read');
    expect(home.tree()).toEqual(before);
  });

  it('takes the earlier steps back when a file changes meanwhile', async () => {
    requireSystem('posix', 'symbolic links');
    const home = homeWith({ 'a.json': CLIENT });
    symlinkSync('a.json', home.path('same.json'));
    const before = home.tree();
    await expect(home.setUp(step('a.json'), step('same.json'))).rejects.toThrow(/has changed.*\n.*taken back/);
    expect(home.tree()).toEqual(before);
  });

  it('refuses a file that is not UTF-8', () => {
    const home = homeWith({});
    home.write('a.json', Buffer.from('{ "é": 1 }', 'latin1'));
    expect(() => home.prepared([step('a.json')])).toThrow('not UTF-8');
  });

  it('refuses while another process is at work', async () => {
    const home = homeWith({ 'a.json': CLIENT, [`proxy/setup/${process.ppid}.lock`]: '' });
    await expect(home.setUp(step('a.json'))).rejects.toThrow(`process ${process.ppid}`);
    expect(home.read('a.json')).toBe(CLIENT);
  });

  it('says why a file cannot be written', () => {
    requireSystem('posix', 'symbolic links and read-only folders');
    const home = homeWith({ 'a.json': '', 'fixed.json': '', 'store/a.json': '' });
    chmodSync(home.path('fixed.json'), 0o444);
    chmodSync(home.path('store'), 0o555);
    symlinkSync('store/a.json', home.path('stored.json'));
    symlinkSync('nowhere', home.path('dangling'));
    const names = [
      'a.json',
      'x/y/new.json',
      'fixed.json',
      'stored.json',
      'store/x/new.json',
      'dangling',
      'dangling/a.json',
      'store',
      'a.json/b.json',
    ];
    const causes = names.map((name) => whyNotWritable(home.path(name))?.replace(home.path('/'), ''));
    chmodSync(home.path('store'), 0o755);
    expect(causes).toEqual([
      undefined,
      undefined,
      'it is read-only',
      'the folder store is read-only',
      'the folder store is read-only',
      'it is a link to something that does not exist',
      'dangling is a link to something that does not exist',
      'it is not a regular file',
      'a part of its path is not a folder',
    ]);
  });
});

describe('undoing', () => {
  it('leaves nothing of two runs, and has nothing to do after that', async () => {
    const home = homeWith({ 'a.json': CLIENT });
    const before = home.tree();
    await home.setUp(step('a.json'), step('x/y/b.toml', SWAP.slice(0, 1), 'b'));
    await home.setUp(
      step('a.json', [
        { op: 'remove', path: ['s', 'federate'] },
        { op: 'insert', path: ['s', 'federate'], value: {} },
      ]),
    );
    expect((await home.undo()).files).toEqual([
      { client: 'a', file: home.path('a.json'), exact: true },
      { client: 'b', file: home.path('x/y/b.toml'), exact: true },
    ]);
    expect(home.tree()).toEqual(before);
    expect(planUndo()).toMatchObject({ files: [], notes: [] });
  });

  it('deletes a folder that two clients needed with the second', async () => {
    const home = homeWith({});
    const before = home.tree();
    await home.setUp(step('x/a/a.json', SWAP.slice(0, 1)), step('x/b/b.json', SWAP.slice(0, 1), 'b'));
    await home.undo('a');
    await home.undo('b');
    expect(home.tree()).toEqual(before);
  });

  const REMOVE_ITEM: Edit[] = [
    { op: 'append', path: ['s'], value: { name: 'federate' } },
    { op: 'remove', path: ['s', 1] },
  ];
  it.each([
    [
      'a.json',
      '{\n\t"n": 1,\n\t"s": {\n\t\t"a": {},\n\t\t// above\n\t\t"db": {\n\t\t\t"id": 1234567890123456789, // inside\n\t\t\t"v": 1.10\n\t\t}, // beside\n\t\t"z": {}\n\t}\n}',
      SWAP,
    ],
    ['a.json', '{"n":1,"s":{"db":{"v":1.10}}}', SWAP],
    ['a.json', '{\n  "n": 1,\n  "s": {\n    "db": {} // beside\n  }\n}', SWAP.toReversed()],
    [
      'a.toml',
      "n = 1\n\n[s.a]\n\n# above\n[s.db] # beside\nid = 1234567890123456789\n\n# inside\n[s.db.env]\nK = 'v'\n\n[o]\n",
      SWAP,
    ],
    ['a.toml', 'n = 1\n\n[p]\n\n[s.db]\nat = 1979-05-27\n\n[o]\n', SWAP.toReversed()],
    ['a.toml', 'n = 1\n\n[s.db]\nv = 1\n\n[s.z]\n', SWAP],
    ['a.toml', 'n = 1\n[s.a]\n[s.db]\nv = 1\n[o]\n', SWAP],
    ['a.toml', 'n = 1\n[s]\n# above\ndb = { v = 1.10 } # beside\nz = { v = 1 }\n', SWAP],
    ['a.yaml', 'n: 1\ns:\n  # above\n  db: # beside\n    v: 007\n  z: {}\n', SWAP],
    ['a.yaml', 'n: 1\ns:\n    db:\n        v: |\n            text\n', SWAP.toReversed()],
    ['a.yaml', 'n: 1\ns:\n- name: a\n\n# above\n- name: db # beside\n  v: 1.10\n', REMOVE_ITEM],
  ])('puts a server back as it was written into %s, changed since: %j', async (name, text, edits) => {
    for (const before of [text, `\uFEFF${text.replaceAll('\n', '\r\n')}`]) {
      const home = homeWith({ [name]: before });
      await home.setUp(step(name, edits));
      home.change(name, '1', '2');
      expect(await home.undo()).toMatchObject({ files: [{ exact: false }], notes: [] });
      expect(home.read(name)).toBe(before.replace('1', '2'));
    }
  });

  it('follows the layout of a client that has rewritten its file, also after the plan', async () => {
    const home = homeWith({ 'a.json': JSON.stringify(JSON.parse(CLIENT), null, 2) });
    await home.setUp(step('a.json'));
    const plan = planUndo();
    home.write('a.json', JSON.stringify({ more: { s: 1 }, ...JSON.parse(home.read('a.json')) }, null, 2));
    await undo(plan);
    expect(home.read('a.json')).toBe(JSON.stringify({ more: { s: 1 }, ...JSON.parse(CLIENT) }, null, 2));
  });

  it('keeps another server of the same name, and the backup', async () => {
    const home = homeWith({ 'a.json': CLIENT });
    const { backups } = await home.setUp(step('a.json'));
    const earlier = planUndo();
    home.change('a.json', '"s": {', '"s": { "db": 2,');
    await expect(undo(earlier)).rejects.toThrow('has changed since it was read');

    const { notes } = await home.undo();
    expect(notes).toEqual([expect.stringMatching(/s\.db does not come back.*1-a\.json/)]);
    expect(notes[0]).not.toContain('hunter2');
    expect(JSON.parse(home.read('a.json')).s).toEqual({ db: 2 });
    expect(readdirSync(backups)).toEqual(['1-a.json']);
    expect(planUndo().files).toEqual([]);
  });

  it("keeps a member that the user has changed, but not the proxy's entry", async () => {
    const home = homeWith({ 'a.json': '{}', 'b.yaml': 's:\n  - name: z\n' });
    await home.setUp(
      step('a.json', [SWAP[0]!, { op: 'insert', path: ['rules', 'x'], value: 'ask' }]),
      step('b.yaml', [{ op: 'append', path: ['s'], value: { name: 'federate', ...PROXY } }]),
    );
    home.change('a.json', /ask|mcp-federate/g, 'deny');
    home.change('b.yaml', 'mcp-federate', 'other');
    expect((await home.undo()).notes).toEqual([expect.stringContaining('rules.x has changed')]);
    expect([JSON.parse(home.read('a.json')), home.read('b.yaml')]).toEqual([
      { rules: { x: 'deny' } },
      's:\n  - name: z\n',
    ]);
  });

  it('finds an item of a list that has moved, and says so if it is gone', async () => {
    const home = homeWith({ 'a.yaml': 's:\n  - name: a\n    x: 1\n  - name: b\n    x: 2\n' });
    await home.setUp(
      step(
        'a.yaml',
        [0, 1].map((index) => ({ op: 'remove', path: ['s', index, 'x'] })),
      ),
    );
    home.change('a.yaml', '  - name: a\n', '');
    expect((await home.undo()).notes).toEqual([expect.stringContaining('s[0].x does not come back')]);
    expect(home.read('a.yaml')).toBe('s:\n  - name: b\n    x: 2\n');
  });

  it('does not bring back a file that the user has deleted', async () => {
    const home = homeWith({ 'a.json': CLIENT });
    const { backups } = await home.setUp(step('a.json'));
    rmSync(home.path('a.json'));
    expect((await home.undo()).notes).toEqual([expect.stringContaining('is gone')]);
    expect([existsSync(home.path('a.json')), readdirSync(backups)]).toEqual([false, ['1-a.json']]);
  });

  it('changes nothing while a file does not parse', async () => {
    const home = homeWith({ 'a.json': CLIENT, 'b.json': CLIENT });
    await home.setUp(step('a.json'), step('b.json', SWAP, 'b'));
    home.change('a.json', '{', '');
    expect(() => planUndo()).toThrow('is not valid JSON');
    await home.undo('b');
    expect(home.read('b.json')).toBe(CLIENT);
  });

  it.each([
    ['{ "version": 2 }', 'newer mcp-federate'],
    ['{ "version": 1, "steps": [{}] }', 'is damaged'],
    ['', 'is damaged'],
  ])('refuses the record %j', (text, message) => {
    homeWith({ 'proxy/setup/1/record.json': text });
    expect(() => planUndo()).toThrow(message);
  });
});

describe("an entry of the proxy's config that two clients use", () => {
  const CONFIG = 'proxy/config.json';
  const path = ['mcpServers', 'db'];
  const joins = (client: string) =>
    step(CONFIG, [{ op: 'append', path: [...path, 'forClients'], value: client }], client);
  async function shared(files = {}) {
    const home = homeWith(files);
    const before = home.tree();
    await home.setUp(step(CONFIG, [{ op: 'insert', path, value: { command: 'x', forClients: ['a'] } }]), joins('b'));
    return { home, before, entry: () => parse(home.read(CONFIG)).mcpServers.db };
  }

  it.each([
    ['a', 'b', {}],
    ['b', 'a', {}],
    ['a', 'b', { [CONFIG]: '// mine\n{ "mcpServers": {\n} }' }],
  ])('stays when %s is undone, and goes with %s', async (first, second, files) => {
    const { home, before, entry } = await shared(files);
    expect((await home.undo(first)).notes).toEqual([]);
    expect(entry()).toEqual({ command: 'x', forClients: [second] });
    expect(planUndo([first]).files).toEqual([]);
    expect((await home.undo(second)).notes).toEqual([]);
    expect(home.tree()).toEqual(before);
  });

  it("keeps the settings that the first client's step made for as long as the second needs them", async () => {
    const home = homeWith({});
    const before = home.tree();
    const edits: Edit[] = [
      { op: 'insert', path: ['resourceTools'], value: false },
      { op: 'insert', path: ['mcpServers'], value: {} },
      { op: 'insert', path, value: { forClients: ['a'] } },
    ];
    await home.setUp(step(CONFIG, edits), joins('b'));
    expect((await home.undo('a')).notes).toEqual([]);
    expect(parse(home.read(CONFIG))).toEqual({ resourceTools: false, mcpServers: { db: { forClients: ['b'] } } });
    expect((await home.undo('b')).notes).toEqual([]);
    expect(home.tree()).toEqual(before);
  });

  it('stays for a client that was undone and set up again', async () => {
    const { home, before, entry } = await shared();
    await home.undo('a');
    await home.setUp(joins('a'));
    await home.undo('b');
    expect(entry().forClients).toEqual(['a']);
    await home.undo('a');
    expect(home.tree()).toEqual(before);
  });

  it('stays for no client if the user has changed it', async () => {
    const { home, entry } = await shared();
    home.change(CONFIG, '"x"', '"y"');
    await home.undo('a');
    expect((await home.undo('b')).notes).toEqual([expect.stringContaining('for no client')]);
    expect(entry()).toEqual({ command: 'y', forClients: [] });
    expect(planUndo().files).toEqual([]);
  });
});
