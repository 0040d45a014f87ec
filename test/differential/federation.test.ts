import { beforeAll, describe, expect, it } from 'vitest';
import {
  cacheStatus,
  connect,
  ERAS,
  openCleanupScope,
  startProxy,
  tempDir,
  TRANSPORTS,
  type TestClient,
} from '../support/index.js';
import { resetFiles, SERVER_NAMES, subjectsIn, type ServerName } from './servers.js';
import { CAPABILITIES, connectDirectly, namesUnder, withoutEnvelope, withoutLegacyTasks } from './sides.js';
import { FIELD_BY_LIST, recordTranscript, type Transcript } from './transcript.js';

let dir: string;
let subjects: ReturnType<typeof subjectsIn>;
beforeAll(() => {
  dir = tempDir();
  subjects = subjectsIn(dir);
});

describe.each(ERAS)('a %s client', (era) => {
  const options = { era, capabilities: CAPABILITIES };
  const direct = {} as Record<ServerName, Transcript>;

  beforeAll(async () => {
    const stopServers = openCleanupScope();
    resetFiles(dir);
    await Promise.all(
      SERVER_NAMES.map(async (name) => {
        direct[name] = await recordTranscript(await connectDirectly(subjects[name].command, options), subjects[name]);
      }),
    );
    await stopServers();
  });

  it.each(SERVER_NAMES)('has a call, or a reason for none, for each tool of %s', (name) => {
    const { calls = [], notCalled = [] } = subjects[name];
    const accounted = new Set([...calls.map(([tool]) => tool), ...notCalled]);
    expect(new Set(direct[name].lists.tools.map((tool) => tool.name))).toEqual(accounted);
    expect(direct[name].exchanges).not.toHaveLength(0);
  });

  describe.each(TRANSPORTS)('through the proxy over %s', (transport) => {
    let client: TestClient;

    beforeAll(async () => {
      const stopProxy = openCleanupScope();
      resetFiles(dir);
      const mcpServers: any = Object.fromEntries(SERVER_NAMES.map((name) => [name, { ...subjects[name].command }]));
      mcpServers.app.cache = [{ match: 'status://*', ttl: '0s' }];
      const config = { mcpServers, cache: { ttl: '1h' }, limits: { startupWait: '50s' } };
      client = await connect(await startProxy(transport, config), options);
      return stopProxy;
    });

    it.each(Object.entries(FIELD_BY_LIST))("gets every server's %s", async (method, field) => {
      const expected = SERVER_NAMES.flatMap((name) => namesUnder(name).result(direct[name].lists)[field]);
      const { [field]: listed, ...rest } = withoutEnvelope(await client.request(method));
      const federated = listed.filter(({ name }: any) => !['find_resources', 'read_resource'].includes(name));
      expect(federated).toEqual(era === 'modern' && field === 'tools' ? withoutLegacyTasks(expected) : expected);
      expect(rest).toEqual({});
    });

    it("gets every server's instructions", () => {
      const instructions = SERVER_NAMES.flatMap((name) => direct[name].instructions?.trim() ?? []);
      expect(instructions).toHaveLength(4);
      for (const text of instructions) expect(client.sdk.getInstructions()).toContain(text);
    });

    it.each(SERVER_NAMES)('gets from %s what it gets directly', async (name) => {
      const names = namesUnder(name);
      const cached = direct[name].lists.resources.filter(({ uri }) => !uri.startsWith('status://'));
      // A read is not kept while its server, which has only just started, is slow to accept the subscription.
      for (const { uri } of cached.slice(0, 1).map(names.params)) {
        await expect.poll(async () => cacheStatus(await client.read(uri))).toBe('hit');
      }
      let hits = 0;
      for (const { method, params, result } of direct[name].exchanges) {
        const proxied = await client.request(method, names.params(params));
        expect({ method, params, result: withoutEnvelope(proxied) }).toEqual({
          method,
          params,
          result: names.result(result),
        });
        if (proxied._meta?.['mcp-federate/cache']?.status === 'hit') hits += 1;
      }
      expect(hits > 0, 'some reads came from the cache').toBe(direct[name].lists.resources.length > 0);
    });
  });
});
