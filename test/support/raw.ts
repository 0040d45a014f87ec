import { createParser } from 'eventsource-parser';
import { once } from 'node:events';
import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { expect } from 'vitest';
import { onCleanup } from './cleanup.js';
import { CLIENT_INFO, LEGACY_VERSION, MODERN_VERSION, type ClientOptions, type Target } from './client.js';
import { onLine } from './lines.js';
import type { Running } from './process.js';

/** A message as it was on the wire, and parsed. */
export interface RawMessage {
  text: string;
  json: any;
}

/** A string or bytes are sent as they are. */
type Payload = string | Buffer | object;
type Headers = Record<string, string | undefined>;

const encode = (payload: Payload) =>
  typeof payload === 'string' || Buffer.isBuffer(payload) ? payload : JSON.stringify(payload);
const decode = (text: string): RawMessage => ({ text, json: JSON.parse(text) });
const isReplyTo = (id: unknown) => (message: RawMessage) => message.json.id === id && !message.json.method;

export interface HttpExchange {
  status: number;
  headers: IncomingHttpHeaders;
  /** The JSON body, or the events that have arrived so far. */
  messages: RawMessage[];
  /** The body, once it has ended or been cut off. */
  body: Promise<string>;
  abort(): void;
}

/** One HTTP request, resolved as soon as its headers are in. Any header can be set, and `undefined` removes one. */
export async function openHttp(
  url: string | URL,
  { method = 'POST', headers = {}, body }: { method?: string; headers?: Headers; body?: Payload } = {},
): Promise<HttpExchange> {
  const request = httpRequest(url, { method, agent: false });
  const defaults = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
  for (const [name, value] of [...Object.entries(defaults), ...Object.entries(headers)]) {
    if (value === undefined) request.removeHeader(name);
    else request.setHeader(name, value);
  }
  const abort = () => void request.destroy();
  onCleanup(abort);
  request.on('error', () => {}).end(body === undefined ? undefined : encode(body));
  const [response] = (await once(request, 'response')) as [IncomingMessage];

  const type = response.headers['content-type'] ?? '';
  const messages: RawMessage[] = [];
  const events = createParser({ onEvent: ({ data }) => data && messages.push(decode(data)) });
  let text = '';
  response.setEncoding('utf8').on('data', (chunk: string) => {
    text += chunk;
    if (type.startsWith('text/event-stream')) events.feed(chunk);
  });
  response.on('end', () => type.startsWith('application/json') && text && messages.push(decode(text)));
  const ended = new Promise<string>((resolve) => response.on('close', () => resolve(text)));
  return { status: response.statusCode!, headers: response.headers, messages, body: ended, abort };
}

/** One HTTP request, read to its end. `json` is its last message. */
export async function rawHttp(url: string | URL, options?: Parameters<typeof openHttp>[1]) {
  const { status, headers, messages, body } = await openHttp(url, options);
  const text = await body;
  return { status, headers, messages, text, json: messages.at(-1)?.json };
}

export function rawStdio({ child }: Running) {
  const messages: RawMessage[] = [];
  onLine(child.stdout, (line) => messages.push(decode(line)));
  return {
    messages,
    send(payload: Payload) {
      child.stdin.write(encode(payload));
      child.stdin.write('\n');
    },
    async reply(id: unknown): Promise<RawMessage> {
      await expect.poll(() => messages.some(isReplyTo(id)), { interval: 2 }).toBe(true);
      return messages.findLast(isReplyTo(id))!;
    },
  };
}

/** The `_meta` that every modern request carries. */
export function modernMeta(capabilities: object = {}) {
  return {
    'io.modelcontextprotocol/protocolVersion': MODERN_VERSION,
    'io.modelcontextprotocol/clientInfo': CLIENT_INFO,
    'io.modelcontextprotocol/clientCapabilities': capabilities,
  };
}

/** The headers that mirror a modern request's body. */
export function modernHeaders(method: string, params: any = {}): Headers {
  const name: string | undefined = params.name ?? params.uri ?? params.taskId;
  const plain = name === undefined || /^[!-~]+$/.test(name);
  return {
    'mcp-protocol-version': MODERN_VERSION,
    'mcp-method': method,
    'mcp-name': plain ? name : `=?base64?${Buffer.from(name).toString('base64')}?=`,
  };
}

export interface RawClient {
  /** What every HTTP request of this client carries, a legacy session's id included. */
  headers: Headers;
  /** Never rejects on a JSON-RPC error. `edit` changes the request's text, to send what JavaScript cannot hold. */
  request(
    method: string,
    params?: any,
    options?: { headers?: Headers; edit?: (text: string) => string },
  ): Promise<RawMessage & { status?: number }>;
}

/** A client without an SDK, for either era and transport. A legacy one has shaken hands, at `version`. */
export async function connectRaw(
  target: Target,
  options: Omit<ClientOptions, 'handlers'> & { version?: string } = {},
): Promise<RawClient> {
  const { era = 'legacy', capabilities = {}, version = LEGACY_VERSION } = options;
  const headers: Headers = { ...options.headers };
  const stdio = 'url' in target ? undefined : rawStdio(target);
  let lastId = 0;

  async function post(body: Payload, extra?: Headers) {
    const reply = await rawHttp((target as { url: string }).url, { body, headers: { ...headers, ...extra } });
    headers['mcp-session-id'] ??= reply.headers['mcp-session-id'] as string | undefined;
    return { ...reply, ...reply.messages.at(-1) };
  }

  const request: RawClient['request'] = async (method, params = {}, { headers: extra, edit } = {}) => {
    const id = ++lastId;
    if (era === 'modern') params = { ...params, _meta: { ...modernMeta(capabilities), ...params._meta } };
    const text = JSON.stringify({ jsonrpc: '2.0', id, method, params });
    const body = edit?.(text) ?? text;
    if (!stdio) return post(body, { ...(era === 'modern' && modernHeaders(method, params)), ...extra });
    stdio.send(body);
    return stdio.reply(id);
  };

  if (era === 'legacy') {
    const { json, text } = await request('initialize', {
      protocolVersion: version,
      capabilities,
      clientInfo: CLIENT_INFO,
    });
    if (!json?.result) throw new Error(`initialize failed: ${text}`);
    headers['mcp-protocol-version'] = json.result.protocolVersion;
    const initialized = { jsonrpc: '2.0', method: 'notifications/initialized' };
    if (stdio) stdio.send(initialized);
    else await post(initialized);
  }
  return { headers, request };
}
