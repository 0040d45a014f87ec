import {
  cacheStatus,
  connect,
  puppet,
  startHttpProxy,
  textResource,
  textResult,
  tool,
  upstreamStatus,
  type Era,
  type Handler,
  type PuppetOptions,
} from '../support/index.js';

interface Options extends PuppetOptions {
  /** Keys of the server's entry. */
  server?: object;
  /** Top-level keys. */
  config?: object;
  args?: string[];
  clientEra?: Era;
  /** Added to each read's result. */
  extra?: (uri: string) => object;
}

/** A proxy in front of one puppet, `s`, whose every read gives a new number. */
export async function counting({ server, config, args, clientEra, extra, handlers, ...options }: Options = {}) {
  let serial = 0;
  const answer: Handler = ({ uri }) => textResource(uri, `${++serial}`, extra?.(uri));
  const tools = [tool('save'), tool('look', { annotations: { readOnlyHint: true } }), tool('peek')];
  const upstream = await puppet({
    ...options,
    handlers: {
      'resources/read': answer,
      'tools/list': () => ({ tools }),
      'tools/call': () => textResult('done'),
      ...handlers,
    },
  });
  const proxy = await startHttpProxy({ mcpServers: { s: { ...upstream.entry, ...server } }, ...config }, { args });
  const client = await connect(proxy, { era: clientEra });
  return {
    upstream,
    proxy,
    client,
    answer,
    /** Such as `1 miss`. */
    read: async (uri: string) => {
      const result = await client.read(`mcp://s/${uri}`);
      return `${result.contents[0].text} ${cacheStatus(result)}`;
    },
    status: () => upstreamStatus(proxy, 's'),
    counters: async () => (await upstreamStatus(proxy, 's')).cache,
  };
}

export const HOUR = { cache: { ttl: '1h' } };
