import fc from 'fast-check';
import { parse as parseJsonc } from 'jsonc-parser';
import * as toml from 'smol-toml';
import { expect, it, vi } from 'vitest';
import * as yaml from 'yaml';
import type { Edit } from '../../../src/config/files/edit/edit.js';
import { planUndo, type Step } from '../../../src/setup/changes/changes.js';
import { failingAt } from './faults.js';
import { homeWith } from './files.js';

vi.mock('node:fs', async (original) => (await import('./faults.js')).faulty(await original()));

const CONFIG = 'proxy/config.json';
const commented = (text: string, mark: string) =>
  text.replace(/^(?=.*(?:alpha|beta))(.*)$/gm, `${mark} above\n$1 ${mark} beside`);

/** Each format's own library reads and writes the files, as their clients would. */
const FORMATS = {
  json: {
    parse: (text: string) => parseJsonc(text, [], { allowTrailingComma: true }),
    layouts: [
      (value: any) => `${JSON.stringify(value, null, 2)}\n`,
      (value: any) => JSON.stringify(value),
      (value: any) => commented(JSON.stringify(value, null, '\t').replace(/([^[{,])\n/g, '$1,\n'), '//'),
    ],
  },
  toml: {
    parse: (text: string) => structuredClone(toml.parse(text)),
    layouts: [
      (value: any) => toml.stringify(value),
      (value: any) => toml.stringify(value).replaceAll('\n\n', '\n').trimEnd(),
      (value: any) => commented(toml.stringify(value), '#'),
    ],
  },
  yaml: {
    parse: (text: string) => yaml.parse(text),
    layouts: [
      (value: any) => yaml.stringify(value, { indentSeq: false }),
      (value: any) => yaml.stringify(value, { collectionStyle: 'flow' }),
      (value: any) => commented(yaml.stringify(value, { indent: 4 }), '#'),
    ],
  },
};
type Format = keyof typeof FORMATS;
const IDS = Object.keys(FORMATS) as Format[];
const fileOf = (id: Format) => `${id}/settings.${id}`;
const parsed = (id: Format, text: string) => FORMATS[id].parse(text.replace('\uFEFF', ''));
const serverOf = (name: string) => ({ command: name, args: ['-y', 'a "b" # c'], env: { KEY: `secret of ${name}` } });

/** A kill may leave a lock or a half-made backup in the proxy's own folder, until the next write there. */
const withoutRecords = (home: ReturnType<typeof homeWith>) =>
  Object.fromEntries(Object.entries(home.tree()).filter(([name]) => !name.startsWith('proxy/setup')));

const layout = fc.integer({ min: 0, max: 2 });
const client = fc.record({
  servers: fc.shuffledSubarray(['alpha', 'beta', 'gamma.io'], { minLength: 1 }),
  moved: fc.subarray(['alpha', 'beta', 'gamma.io']),
  layout,
  windows: fc.boolean(),
  removeFirst: fc.boolean(),
});
type Client = typeof client extends fc.Arbitrary<infer T> ? T : never;
const write = fc.integer({ min: 1, max: 130 });
const action = fc.oneof(
  fc.record({ kind: fc.constant('change' as const), id: fc.constantFrom(...IDS), layout }),
  fc.record({ kind: fc.constant('undo' as const), ids: fc.subarray(IDS), write: fc.integer({ min: 1, max: 60 }) }),
  fc.record({ kind: fc.constant('setup' as const), write }),
);

function machine(clients: Record<Format, Client>) {
  /** What each file would hold had there been no setup. */
  const wanted = {} as Record<Format, any>;
  const files: Record<string, string> = {};
  for (const id of IDS) {
    const { servers, layout, windows } = clients[id];
    wanted[id] = {
      ask: ['Edit', ...servers],
      servers: Object.fromEntries(servers.map((name) => [name, serverOf(name)])),
    };
    const text = FORMATS[id].layouts[layout]!(wanted[id]);
    files[fileOf(id)] = windows ? `\uFEFF${text.replaceAll('\n', '\r\n')}` : text;
  }
  const home = homeWith(files);
  const current = (id: Format) => parsed(id, home.read(fileOf(id)));
  const entries = () => JSON.parse(home.tree()[CONFIG] ?? '{}').mcpServers ?? {};

  /** As `setup` plans: the proxy's config, then the guards, then the servers. It takes in what an earlier run has left. */
  function steps(): Step[] {
    const known = entries();
    const tree = home.tree();
    return IDS.flatMap((id) => {
      const { servers = {}, ask } = current(id);
      const moved = clients[id].moved.filter((name) => name in servers);
      const config = moved.flatMap((name): Edit[] => {
        if (known[name]?.forClients.includes(id)) return [];
        if (known[name]) return [{ op: 'append', path: ['mcpServers', name, 'forClients'], value: id }];
        known[name] = { forClients: [] };
        return [{ op: 'insert', path: ['mcpServers', name], value: { ...serverOf(name), forClients: [id] } }];
      });
      const guards = moved
        .filter((name) => !ask.includes(`new ${name}`))
        .map((name): Edit => ({ op: 'append', path: ['ask'], value: `new ${name}`, after: name }));
      const path = ['servers', 'federate'];
      const proxy: Edit[] = [
        ...(servers.federate ? [{ op: 'remove' as const, path }] : []),
        { op: 'insert', path, value: { args: [id, Object.keys(tree).length] } },
      ];
      const removals = moved.map((name): Edit => ({ op: 'remove', path: ['servers', name] }));
      const policy = `${id}/made/policy.toml`;
      return [
        { client: id, file: CONFIG, edits: config },
        {
          client: id,
          file: policy,
          edits: id === 'toml' && !tree[policy] ? [{ op: 'append', path: ['rule'], value: { ask: true } }] : [],
        },
        { client: id, file: fileOf(id), edits: guards },
        {
          client: id,
          file: fileOf(id),
          edits: clients[id].removeFirst ? [...removals, ...proxy] : [...proxy, ...removals],
        },
      ] satisfies Step[];
    });
  }

  /** The client adds a server, a rule and a setting, and writes its whole file anew. */
  function change(id: Format, layout: number, name: string) {
    const document = current(id);
    for (const target of [document, wanted[id]]) {
      target.servers = { [name]: serverOf(name), ...target.servers };
      target.ask.unshift(name);
      target[name] = true;
    }
    home.write(fileOf(id), FORMATS[id].layouts[layout]!(document));
  }

  function expectEveryServerReachable() {
    for (const id of IDS) {
      const { servers } = current(id);
      const proxied = Object.entries<any>(servers.federate ? entries() : {}).filter(([, entry]) =>
        entry.forClients.includes(id),
      );
      expect({ ...Object.fromEntries(proxied), ...servers }).toMatchObject(wanted[id].servers);
    }
  }
  return { home, wanted, current, change, expectEveryServerReachable, setUp: () => home.setUp(...steps()) };
}

it(
  'loses nothing in any series of setups, changes and undos, each killed at any write',
  { timeout: 600_000 },
  async () => {
    const series = fc.array(action, { maxLength: 6 });
    const property = fc.asyncProperty(
      fc.record({ json: client, toml: client, yaml: client }),
      write,
      series,
      async (clients, write, actions) => {
        const { home, wanted, current, change, expectEveryServerReachable, setUp } = machine(clients);
        const before = home.tree();
        const changed = new Set<Format>();
        for (const [index, next] of [{ kind: 'setup' as const, write }, ...actions].entries()) {
          if (next.kind === 'setup') await failingAt(next.write, 'kill', setUp);
          else if (next.kind === 'undo') await failingAt(next.write, 'kill', () => home.undo(...next.ids));
          else {
            change(next.id, next.layout, `own${index}`);
            changed.add(next.id);
          }
          expectEveryServerReachable();
        }

        expect((await home.undo()).notes).toEqual([]);
        expect(planUndo().files).toEqual([]);
        for (const id of IDS) expect(current(id)).toEqual(wanted[id]);
        expect(withoutRecords(home)).toEqual({
          ...before,
          ...Object.fromEntries([...changed].map((id) => [fileOf(id), expect.any(String)])),
        });
      },
    );
    await fc.assert(property, {
      seed: Number(process.env.MODEL_SEED ?? 1),
      numRuns: 60 * Number(process.env.MODEL_RUNS ?? 1),
    });
  },
);

const SMALL: Client = { servers: ['alpha', 'beta'], moved: ['alpha'], layout: 2, windows: false, removeFirst: false };

it('is wholly done or wholly taken back, whichever write fails', async () => {
  let failed = true;
  for (let write = 1; failed; write++) {
    const { home, setUp } = machine({ json: SMALL, toml: SMALL, yaml: SMALL });
    const before = home.tree();
    let done = false;
    failed = await failingAt(write, 'error', () => setUp().then(() => (done = true)));
    if (done) await home.undo();
    expect({ write, ...withoutRecords(home) }).toEqual({ write, ...before });
    expect(planUndo().files).toEqual([]);
  }
});
