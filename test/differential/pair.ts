import { beforeAll, expect } from 'vitest';
import {
  connect,
  openCleanupScope,
  publishedServer,
  startProxy,
  type ClientOptions,
  type TestClient,
  type TransportName,
} from '../support/index.js';
import { connectDirectly, repeatable, withoutEnvelope } from './sides.js';

type Handlers = NonNullable<ClientOptions['handlers']>;

const everything = repeatable(publishedServer('everything', 'stdio'));

const SAMPLE = {
  role: 'assistant',
  model: 'test-model',
  content: { type: 'text', text: 'Sampled' },
  stopReason: 'endTurn',
};
const FORM_ANSWER = { action: 'accept', content: { name: 'Tester', integer: 7, interpretation: 'snake' } };

export const handlers = {
  'sampling/createMessage': () => SAMPLE,
  'elicitation/create': ({ mode }: any) => (mode === 'url' ? { action: 'accept' } : FORM_ANSWER),
};

export const textOf = (result: any): string => result.content.map(({ text }: any) => text).join('\n');

/** A client of server-everything, with the server's own names whichever way it is connected. */
export interface Side {
  client: TestClient;
  /** The requests that the server has made of the client. */
  asked: { method: string; params: any }[];
  uri: (bare: string) => string;
  call: (tool: string, args?: object, more?: { params?: object; onprogress?: (progress: any) => void }) => Promise<any>;
}

async function openSide(prefixed: boolean, answers: Handlers, open: (handlers: Handlers) => Promise<TestClient>) {
  const asked: Side['asked'] = [];
  const recording = Object.entries(answers).map(([method, answer]) => [
    method,
    (params: any) => (asked.push({ method, params }), answer(params)),
  ]);
  const client = await open(Object.fromEntries(recording));
  const side: Side = {
    client,
    asked,
    uri: (bare) => (prefixed ? `mcp://everything/${bare}` : bare),
    async call(tool, args = {}, { params, onprogress } = {}) {
      const name = prefixed ? `everything__${tool}` : tool;
      const result = await client.request('tools/call', { name, arguments: args, ...params }, { onprogress });
      if (result.isError) throw new Error(`${name} failed: ${JSON.stringify(result)}`);
      return withoutEnvelope(result);
    },
  };
  return side;
}

/**
 * Gives the enclosing `describe` one client connected directly and an equal one through the proxy. The function it
 * returns runs a scenario with both, requires the same outcome, and resolves to that outcome.
 */
export function usePair(transport: TransportName, options: ClientOptions, settings: object = {}) {
  let sides: Side[];
  beforeAll(async () => {
    const stop = openCleanupScope();
    const proxy = await startProxy(transport, { mcpServers: { everything: { ...everything, ...settings } } });
    sides = await Promise.all([
      openSide(false, options.handlers!, (handlers) => connectDirectly(everything, { ...options, handlers })),
      openSide(true, options.handlers!, (handlers) => connect(proxy, { ...options, handlers })),
    ]);
    return stop;
  });

  return async <Outcome>(scenario: (side: Side) => Promise<Outcome>): Promise<Outcome> => {
    for (const { asked, client } of sides) asked.length = client.notifications.length = 0;
    const [direct, proxied] = await Promise.all(sides.map(scenario));
    expect(proxied).toEqual(direct);
    return direct!;
  };
}
