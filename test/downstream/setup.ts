import { expect } from 'vitest';
import { modernHeaders, modernMeta, openHttp, puppet, startHttpProxy } from '../support/index.js';
import type { Era, Exchange, Puppet, PuppetOptions, RawClient } from '../support/index.js';

export const PAIRINGS = [
  ['legacy', 'legacy'],
  ['legacy', 'modern'],
  ['modern', 'legacy'],
  ['modern', 'modern'],
] as const;

export const FORM = { message: 'Name?', requestedSchema: { type: 'object', properties: {} } };

export interface HeldCall extends Exchange {
  finish: (result: object) => void;
}

/** An upstream whose tool calls run until the test finishes them. `held(n)` waits for the call with the argument `n`. */
export async function holdingPuppet(options: PuppetOptions = {}) {
  const upstream = await puppet(options);
  upstream.handlers['tools/call'] = (_, exchange) => new Promise((finish) => Object.assign(exchange, { finish }));
  const held = async (n: unknown) => {
    const find = () => upstream.requests('tools/call').find(({ params }) => params.arguments?.n === n);
    await expect.poll(find, { interval: 2 }).toBeDefined();
    return find() as HeldCall;
  };
  return { upstream, held };
}

/** A proxy over HTTP with `upstream` as its one server, `a`. */
export function proxyFor({ entry }: Puppet, server = {}, { limits, ...settings }: Record<string, object> = {}) {
  // Tests leave calls running, and stopping the proxy must not wait for them.
  limits = { drain: '0s', ...limits };
  return startHttpProxy({ mcpServers: { a: { ...entry, ...server } }, resourceTools: false, limits, ...settings });
}

/** Posts a tool call with the id 1, and resolves when its response begins. */
export function postCall({ url }: { url: string }, era: Era, client: RawClient, n: unknown, meta = {}, more = {}) {
  const _meta = { ...(era === 'modern' && modernMeta()), ...meta };
  const params = { name: 'a__t', arguments: { n }, _meta, ...more };
  const headers = { ...client.headers, ...(era === 'modern' && modernHeaders('tools/call', params)) };
  return openHttp(url, { body: { jsonrpc: '2.0', id: 1, method: 'tools/call', params }, headers });
}
