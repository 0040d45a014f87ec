import { describe, expect, it } from 'vitest';
import { ERAS, TRANSPORTS } from '../support/index.js';
import { handlers, textOf, usePair, type Side } from './pair.js';
import { CAPABILITIES } from './sides.js';

const LINK = { url: 'https://example.com/approve', message: 'Approve this', elicitationId: 'approval-1' };

const ROOTS = [{ uri: 'file:///workspace/first', name: 'First' }];

/** The server logs once as its simulated logging starts: at level `error`, with its random choice fixed. */
async function logOnce({ client, call }: Side, level: string): Promise<void> {
  const params = client.era === 'modern' ? { _meta: { 'io.modelcontextprotocol/logLevel': level } } : {};
  if (client.era === 'legacy') await client.request('logging/setLevel', { level });
  await call('toggle-simulated-logging', {}, { params });
  await call('toggle-simulated-logging');
}

describe.each(TRANSPORTS)('server-everything over %s', (transport) => {
  describe.each(ERAS)('with a %s client', (era) => {
    const compare = usePair(transport, { era, capabilities: CAPABILITIES, handlers });

    it('reports progress', async () => {
      const { steps } = await compare(async ({ call }) => {
        const steps: unknown[] = [];
        const onprogress = ({ progress, total }: any) => void steps.push({ progress, total });
        return {
          steps,
          result: await call('trigger-long-running-operation', { duration: 0.1, steps: 3 }, { onprogress }),
        };
      });
      expect(steps).toEqual([1, 2, 3].map((progress) => ({ progress, total: 3 })));
    });

    it("logs at the client's level and above", async () => {
      const logs = await compare(async (side) => {
        await logOnce(side, 'critical');
        await logOnce(side, 'error');
        await expect.poll(() => side.client.notified('notifications/message')).not.toHaveLength(0);
        return side.client.notified('notifications/message').map(({ level, data }) => ({ level, data }));
      });
      expect(logs).toEqual([{ level: 'error', data: 'Error-level message' }]);
    });

    it.each([
      ['a sample', 'trigger-sampling-request', { prompt: 'Hello' }, 'Sampled'],
      ['a form', 'trigger-elicitation-request', {}, 'Tester'],
    ])('asks for %s', async (_, tool, args, answer) => {
      const { result, asked } = await compare(async ({ call, asked }) => ({ result: await call(tool, args), asked }));
      expect(asked).toHaveLength(1);
      expect(textOf(result)).toContain(answer);
    });

    it('asks to open a link', async () => {
      const { result, asked } = await compare(async ({ call, asked }) => ({
        result: await call('trigger-url-elicitation', LINK),
        // The modern era has no `elicitationId`.
        asked: asked.map(({ params }) => (era === 'modern' ? { ...params, elicitationId: undefined } : params)),
      }));
      expect(asked).toMatchObject([{ mode: 'url', url: LINK.url, message: LINK.message }]);
      expect(textOf(result)).toContain('User completed the URL elicitation flow');
    });

    it('demands that a link be opened first', async () => {
      const { links } = await compare(async ({ call, asked }) => {
        // A legacy client is told by an error, and retries. A modern one is asked, and its SDK retries.
        const attempt = () => call('trigger-url-elicitation', { ...LINK, errorPath: true });
        const demanded: any[] = [];
        const result = await attempt().catch((error) => {
          if (error.code !== -32042) throw error;
          demanded.push(...error.data.elicitations);
          return attempt();
        });
        return { result, links: [...demanded, ...asked.map(({ params }) => params)].map(({ url }) => url) };
      });
      expect(links).toEqual(['https://modelcontextprotocol.io', LINK.url]);
    });

    it('announces updates to a subscribed resource', async () => {
      const bare = 'demo://resource/dynamic/text/1';
      const sameUri = await compare(async ({ client, call, uri }) => {
        const unsubscribe = await client.subscribe(uri(bare));
        await call('toggle-subscriber-updates');
        await expect.poll(() => client.notified('notifications/resources/updated')).not.toHaveLength(0);
        await call('toggle-subscriber-updates');
        await unsubscribe();
        return client.notified('notifications/resources/updated')[0].uri === uri(bare);
      });
      expect(sameUri).toBe(true);
    });
  });

  // Over HTTP only a connection of the client's own may declare roots, and modern clients have none there.
  describe.each(transport === 'stdio' ? ERAS : (['legacy'] as const))('with a %s client that has roots', (era) => {
    const compare = usePair(
      transport,
      { era, capabilities: { roots: {} }, handlers: { 'roots/list': () => ({ roots: ROOTS }) } },
      transport === 'http' ? { isolation: 'connection' } : {},
    );

    it('lists them', async () => {
      expect(textOf(await compare(({ call }) => call('get-roots-list')))).toContain(ROOTS[0]!.uri);
    });
  });
});
