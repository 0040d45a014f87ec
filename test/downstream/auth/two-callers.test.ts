import { beforeAll, describe, expect, it } from 'vitest';
import {
  cacheStatus,
  connect,
  connectRaw,
  type Era,
  ERAS,
  type HttpProxy,
  puppet,
  type Puppet,
  rawHttp,
  startHttpProxy,
  type TestClient,
  tool,
} from '../../support/index.js';
import { bearer, listen } from './setup.js';
import { carelessServer, type Name, NAMES, otherThan, RELATED_TASK, TASKS_EXTENSION, teamMember } from './team.js';

const capabilities = { elicitation: {}, ...TASKS_EXTENSION };
const headersOf = (name: Name) => bearer(teamMember(name).token);
const both = <T>(each: (name: Name) => Promise<T>) => Promise.all(NAMES.map(each));

/** Every request that names something of `owner`. */
const requestsFor = (owner: Name): [string, object][] => [
  ['resources/read', { uri: `mcp://up/doc://${owner}/1` }],
  ['resources/read', { uri: `doc://${owner}/1` }],
  ['tools/call', { name: `up__${owner}_work`, arguments: { label: owner } }],
  ['tools/call', { name: 'read_resource', arguments: { uri: `mcp://up/doc://${owner}/1` } }],
  ['prompts/get', { name: `up__${owner}_prompt` }],
  [
    'completion/complete',
    { ref: { type: 'ref/prompt', name: `up__${owner}_prompt` }, argument: { name: 'id', value: '' } },
  ],
  [
    'completion/complete',
    { ref: { type: 'ref/resource', uri: `mcp://up/doc://${owner}/{id}` }, argument: { name: 'id', value: '' } },
  ],
];

const OVERVIEWS: [string, object][] = [
  ['resources/list', {}],
  ['resources/templates/list', {}],
  ['tools/list', {}],
  ['prompts/list', {}],
  ['resources/read', { uri: 'mcp://up/doc://common/folder' }],
  ['tools/call', { name: 'find_resources', arguments: { query: 'doc' } }],
];

describe.each<[Era, string, 'stdio' | 'http']>([
  ['legacy', 'caller', 'stdio'],
  ['legacy', 'connection', 'http'],
  ['legacy', 'shared', 'stdio'],
  ['legacy', 'shared', 'http'],
  ['modern', 'caller', 'stdio'],
  ['modern', 'connection', 'http'],
  ['modern', 'shared', 'http'],
])('a %s upstream with isolation %s, over %s', (upstreamEra, isolation, transport) => {
  const sharedLegacy = upstreamEra === 'legacy' && isolation === 'shared';
  let upstream: Puppet;
  let proxy: HttpProxy;
  const raw = (era: Era) => both((name) => connectRaw(proxy, { era, capabilities, headers: headersOf(name) }));

  beforeAll(async () => {
    upstream = await carelessServer(upstreamEra, transport);
    const vault = async (name: Name) => {
      const handlers = { 'tools/list': () => ({ tools: [tool('open')] }) };
      return [`${name}-vault`, (await puppet({ transport: 'http', instructions: `For ${name}`, handlers })).entry];
    };
    proxy = await startHttpProxy({
      mcpServers: {
        up: { ...upstream.entry, isolation, cache: { ttl: '1h' } },
        ...Object.fromEntries(await both(vault)),
      },
      clients: Object.fromEntries(NAMES.map((name) => [name, teamMember(name)])),
    });
  });

  describe.each(ERAS)('%s clients', (era) => {
    const join = (name: Name): Promise<TestClient> => {
      const handlers = {
        'elicitation/create': ({ message }: any) => ({ action: 'accept', content: { by: `${name}:${message}` } }),
      };
      return connect(proxy, { era, capabilities, handlers, headers: headersOf(name) });
    };

    it("see their own and nothing of the other's, in every answer and notification", async () => {
      await both(async (name) => {
        const client = await join(name);
        const progress: unknown[] = [];
        const requests = [...OVERVIEWS, ...requestsFor(name)];
        const answers = await Promise.all(
          [...requests, ...requests, ...requests].map(([method, params]) =>
            client.request(method, params, { onprogress: (step) => progress.push(step) }),
          ),
        );
        for (const answer of answers) {
          expect([answer.isError, JSON.stringify(answer)]).toEqual([
            undefined,
            expect.stringMatching(new RegExp(`${name}|"text":"[\\w-]{36}"`)),
          ]);
        }
        const errors = await Promise.all(
          [client.read('mcp://none/x'), client.read('doc://none'), client.call('open'), client.call('none__x')].map(
            (attempt) => attempt.catch((error) => [error.message, error.data]),
          ),
        );
        const seen = JSON.stringify([answers, errors, progress, client.notifications, client.sdk.getInstructions()]);
        expect(seen).toContain(`${name}-vault`);
        expect(seen).not.toContain(otherThan(name));
      });
    });

    it("cannot ask for the other's, though it is cached", async () => {
      const clients = await raw(era);
      await both((name) => clients[NAMES.indexOf(name)]!.request(...requestsFor(name)[0]!));
      const before = upstream.received.length;
      await both(async (name) => {
        const other = otherThan(name);
        const requests = [...requestsFor(other), ['tools/call', { name: `${other}-vault__open` }] as const];
        for (const [method, params] of requests) {
          const { json } = await clients[NAMES.indexOf(name)]!.request(method, params);
          expect([params, json.error !== undefined || json.result.isError]).toEqual([params, true]);
        }
      });
      expect(upstream.received.slice(before).filter(({ text }) => /alice|bob/.test(text))).toEqual([]);
    });

    it("share entries and reads in flight only on the operator's word", async () => {
      const uri = `mcp://up/doc://common/${era}`;
      const [first, second] = await both(async (name) => {
        const client = await join(name);
        const texts = await Promise.all([1, 2, 3].map(() => client.readText(uri)));
        const again = await client.read(uri);
        expect([cacheStatus(again), ...new Set(texts)]).toEqual(['hit', again.contents[0].text]);
        return texts[0];
      });
      expect(first === second).toBe(sharedLegacy);
    });

    it('hear of their own resources only', async () => {
      const clients = await both(async (name) => {
        const client = await join(name);
        for (const path of [`${otherThan(name)}/2`, `${name}/2`, 'common/end']) {
          await client.subscribe(`mcp://up/doc://${path}`).catch(() => {});
        }
        return client;
      });
      for (const path of ['alice/2', 'bob/2', 'common/end']) upstream.updated(`doc://${path}`);
      for (const [at, name] of NAMES.entries()) {
        await expect
          .poll(() =>
            [...new Set(clients[at]!.notified('notifications/resources/updated').map(({ uri }): string => uri))].sort(),
          )
          .toEqual([`mcp://up/doc://${name}/2`, 'mcp://up/doc://common/end']);
      }
    });

    it('are asked their own questions only', async () => {
      const clients = await both(join);
      const ask = (name: Name) =>
        clients[NAMES.indexOf(name)]!.call('up__common_ask', { label: name }).then(({ content }) => content[0].text);
      const right = (name: Name) => `${name} ${name}:${name}`;
      for (const name of NAMES) expect(await ask(name)).toBe(right(name));
      // On one pipe, nothing says whose call a question belongs to, so it is put to nobody.
      const unsure = (error: Error, name: Name) =>
        sharedLegacy && transport === 'stdio' && /cannot tell/.test(error.message) ? right(name) : error;
      expect(await both((name) => ask(name).catch((error) => unsure(error, name)))).toEqual(NAMES.map(right));
    });
  });

  it("keeps one caller from resuming the other's call", async () => {
    const [alice, bob] = await raw('modern');
    const call = { name: 'up__common_ask', arguments: { label: 'alice' } };
    const { requestState, inputRequests } = (await alice!.request('tools/call', call)).json.result;
    const inputResponses = { [Object.keys(inputRequests)[0]!]: { action: 'accept', content: { by: 'her' } } };
    for (const state of [requestState, 'alice']) {
      expect(
        (await bob!.request('tools/call', { ...call, inputResponses, requestState: state })).json.error?.code,
      ).toBe(-32602);
    }
    expect((await alice!.request('tools/call', { ...call, inputResponses, requestState })).text).toContain('alice her');
  });

  it('keeps tasks to the caller that started them', async () => {
    const clients = await raw(upstreamEra);
    const legacy = upstreamEra === 'legacy';
    const ids: string[] = await both(async (label) => {
      const call = { name: 'up__common_task', arguments: { label }, task: legacy ? {} : undefined };
      const { result } = (await clients[NAMES.indexOf(label)]!.request('tools/call', call)).json;
      return (result.task ?? result).taskId;
    });
    await both(async (name) => {
      const at = NAMES.indexOf(name);
      const [client, own, foreign] = [clients[at]!, ids[at]!, ids[1 - at]!];
      const bare = foreign.split('.').at(-1)!;
      const joining = (taskId: string) =>
        client.request('tools/call', {
          name: `up__${name}_work`,
          arguments: { label: name },
          _meta: { [RELATED_TASK]: { taskId } },
        });
      expect((await client.request('tasks/get', { taskId: own })).json.result.statusMessage).toBe(name);
      expect((await joining(own)).json.error).toBeUndefined();
      for (const taskId of [foreign, bare, own.replace(/\d+$/, bare)]) {
        for (const method of ['tasks/get', 'tasks/cancel', legacy ? 'tasks/result' : 'tasks/update']) {
          expect((await client.request(method, { taskId })).json.error.message).toContain('Unknown task');
        }
        expect((await joining(taskId)).json.error?.message).toContain('Unknown task');
      }
      const { result } = (await client.request('tasks/list')).json;
      expect(result?.tasks.map(({ taskId }: any) => taskId)).toEqual(legacy ? [own] : undefined);
    });
  });

  it("keeps one caller out of the other's session", async () => {
    const [alice] = await raw('legacy');
    const headers = { ...alice!.headers, ...headersOf('bob') };
    expect((await alice!.request('ping', {}, { headers })).status).toBe(404);
    for (const method of ['GET', 'DELETE']) expect((await rawHttp(proxy.url, { method, headers })).status).toBe(404);
    expect((await alice!.request('ping')).status).toBe(200);
  });

  it("leaves the other's resources out of a listen stream", async () => {
    const resourceSubscriptions = NAMES.map((name) => `mcp://up/doc://${name}/3`);
    const { messages } = await listen(proxy, headersOf('alice'), { resourceSubscriptions });
    await expect
      .poll(() => messages[0]?.json.params.notifications)
      .toEqual({ resourceSubscriptions: resourceSubscriptions.slice(0, 1) });
  });
});
