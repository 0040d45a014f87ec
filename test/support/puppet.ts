import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createTcpServer, type AddressInfo, type Socket } from 'node:net';
import { text as readText } from 'node:stream/consumers';
import { onCleanup } from './cleanup.js';
import { LEGACY_VERSION, MODERN_VERSION, type Era } from './client.js';
import { onLine } from './lines.js';
import { nodeScript } from './process.js';

export const UPSTREAM_TRANSPORTS = ['stdio', 'http'] as const;

/** One request that a puppet has received. */
export interface Exchange {
  method: string;
  params: any;
  /** As it was on the wire. */
  text: string;
  headers?: IncomingMessage['headers'];
  /** The same for all that came to one process or in one session. */
  link: object;
  cancelled: boolean;
  notify: (method: string, params: object) => void;
  /** Legacy only. Rejects with the client's error. */
  ask: (method: string, params?: object) => Promise<any>;
}

/** Returns a result, or a string to be sent as the result's raw JSON. What it throws becomes the error. */
export type Handler = (params: any, exchange: Exchange) => unknown;

export interface PuppetOptions {
  era?: Era;
  transport?: 'stdio' | 'http' | 'sse';
  capabilities?: object;
  instructions?: string;
  handlers?: Record<string, Handler>;
}

type Send = (message: object | string) => void;

/** What one stdio process or HTTP session has asked to hear. */
interface Link {
  modern: boolean;
  send?: Send;
  uris: Set<string>;
  running: Map<unknown, () => void>;
}

const EVERYTHING = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { subscribe: true, listChanged: true },
  completions: {},
  logging: {},
};
const SUBSCRIPTION_ID = 'io.modelcontextprotocol/subscriptionId';
const LISTS = {
  'tools/list': 'tools',
  'prompts/list': 'prompts',
  'resources/list': 'resources',
  'resources/templates/list': 'resourceTemplates',
};

/**
 * An upstream whose every answer the test decides, also ones that no SDK would give.
 * The proxy reaches it through a real child process or a real HTTP server.
 */
export class Puppet {
  /** For `mcpServers`. */
  entry: object = {};
  readonly handlers: Record<string, Handler>;
  readonly received: Exchange[] = [];
  /** HTTP only: sees each request first, with `{}` for no message. Returns something truthy if it has dealt with it. */
  intercept?: (message: any, response: ServerResponse, request: IncomingMessage) => unknown;
  readonly #links = new Map<string, Link>();
  readonly #listens = new Set<{ id: unknown; filter: any; send: Send; end(): void }>();
  readonly #questions = new Map<string, (message: any) => void>();
  readonly #sockets = new Set<Socket>();
  #modern: boolean;

  constructor(private readonly options: PuppetOptions) {
    this.#modern = options.era === 'modern';
    this.handlers = { ...options.handlers };
  }

  async start() {
    const { transport = 'stdio' } = this.options;
    const http = transport !== 'stdio';
    const server = http
      ? createHttpServer((request, response) => void this.#serveHttp(request, response).catch(() => response.destroy()))
      : createTcpServer({ noDelay: true }, (socket) => this.#serveStdio(socket));
    server.on('connection', (socket: Socket) => this.#sockets.add(socket.on('error', () => {})));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onCleanup(() => {
      server.close();
      this.crash();
    });
    const { port } = server.address() as AddressInfo;
    this.entry = http ? { url: `http://127.0.0.1:${port}/mcp` } : nodeScript('test/support/puppet-pipe.mjs', `${port}`);
    return this;
  }

  requests(method: string) {
    return this.received.filter((exchange) => exchange.method === method);
  }

  /** How many processes are running, or sessions open. */
  get connected() {
    return this.#links.size;
  }

  isOpen(link: object) {
    return [...this.#links.values()].includes(link as Link);
  }

  /** The URIs subscribed to now, in either era's way. */
  get subscribed(): string[] {
    const listened = [...this.#listens].flatMap(({ filter }) => filter.resourceSubscriptions ?? []);
    return [...new Set([...listened, ...[...this.#links.values()].flatMap(({ uris }) => [...uris])])];
  }

  /** Reports an update to those subscribed to `to`. */
  updated(uri: string, to = uri) {
    const wants = (filter: any) => filter.resourceSubscriptions?.includes(to);
    this.#broadcast('notifications/resources/updated', { uri }, wants, (link) => link.uris.has(to));
  }

  listChanged(topic: 'tools' | 'prompts' | 'resources') {
    this.#broadcast(`notifications/${topic}/list_changed`, {}, (filter) => filter[`${topic}ListChanged`]);
  }

  /** Legacy only: a notification outside any request. */
  notify(method: string, params: object) {
    this.#broadcast(method, params, () => false);
  }

  /** Ends the child process, or cuts every HTTP connection. */
  crash() {
    for (const socket of this.#sockets) socket.destroy();
    this.#sockets.clear();
  }

  /** Processes started from now on speak `era`. */
  become(era: Era) {
    this.#modern = era === 'modern';
  }

  /** Modern only. */
  endListens() {
    for (const listen of this.#listens) listen.end();
  }

  forgetSessions() {
    this.#links.clear();
  }

  #broadcast(method: string, params: object, listens: (filter: any) => boolean, hears = (_link: Link) => true) {
    for (const { id, filter, send } of this.#listens) {
      if (listens(filter)) send({ method, params: { ...params, _meta: { [SUBSCRIPTION_ID]: id } } });
    }
    for (const link of this.#links.values()) if (!link.modern && hears(link)) link.send?.({ method, params });
  }

  #link(id: string = randomUUID()) {
    const link: Link = { modern: this.#modern, uris: new Set(), running: new Map() };
    this.#links.set(id, link);
    return { id, link };
  }

  #serveStdio(socket: Socket) {
    const { id, link } = this.#link();
    const send: Send = (link.send = (message) => socket.write(`${encode(message)}\n`));
    socket.on('error', () => {});
    onLine(socket, (line) => void this.#receive(line, link, send));
    socket.on('close', () => {
      this.#links.delete(id);
      for (const cancel of link.running.values()) cancel();
    });
  }

  #serveSse({ method, url, headers }: IncomingMessage, body: string, response: ServerResponse) {
    if (method === 'GET') {
      const { id, link } = this.#link();
      link.send = (message) => response.write(`event: message\ndata: ${encode(message)}\n\n`);
      response.on('close', () => this.#links.delete(id));
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      return void response.write(`event: endpoint\ndata: /messages?session=${id}\n\n`);
    }
    const link = this.#links.get(url!.split('=')[1] ?? '');
    response.writeHead(link ? 202 : 404).end();
    if (link) void this.#receive(body, link, link.send!, headers);
  }

  async #serveHttp(request: IncomingMessage, response: ServerResponse) {
    const body = await readText(request);
    if (await this.intercept?.(body ? JSON.parse(body) : {}, response, request)) return;
    if (this.options.transport === 'sse') return this.#serveSse(request, body, response);
    if (this.#modern && request.method !== 'POST') return void response.writeHead(405).end();
    const message = body ? JSON.parse(body) : {};
    let id = request.headers['mcp-session-id'] as string | undefined;
    if (!this.#modern && message.method === 'initialize') response.setHeader('mcp-session-id', (id = this.#link().id));
    const link: Link | undefined = this.#modern
      ? { modern: true, uris: new Set(), running: new Map() }
      : this.#links.get(id ?? '');
    if (!link) return void response.writeHead(id ? 404 : 400).end();
    if (request.method === 'DELETE') return void response.end(`${this.#links.delete(id!)}`);
    const send: Send = (event) => response.write(`data: ${encode(event)}\n\n`);
    const answers = request.method === 'GET' || (message.method && message.id !== undefined);
    response.writeHead(answers ? 200 : 202, answers ? { 'content-type': 'text/event-stream' } : {}).flushHeaders();
    if (request.method === 'GET') return void (link.send = send);
    if (this.#modern) response.on('close', () => link.running.get(message.id)?.());
    await this.#receive(body, link, send, request.headers);
    response.end();
  }

  async #receive(text: string, link: Link, send: Send, headers?: Exchange['headers']) {
    const message = JSON.parse(text);
    const { id, method, params = {} } = message;
    if (!method) return this.#questions.get(id)?.(message);
    const exchange: Exchange = {
      method,
      params,
      text,
      headers,
      link,
      cancelled: false,
      notify: (name, notified) => send({ method: name, params: notified }),
      ask: (name, asked = {}) =>
        new Promise((resolve, reject) => {
          const question = randomUUID();
          this.#questions.set(question, ({ result, error }) => (error ? reject(error) : resolve(result)));
          send({ id: question, method: name, params: asked });
        }),
    };
    this.received.push(exchange);
    if (method === 'notifications/cancelled') link.running.get(params.requestId)?.();
    if (id === undefined) return;
    link.running.set(id, () => (exchange.cancelled = true));
    let reply: object | string;
    try {
      const handler = this.handlers[method] ?? (() => this.#standard(id, exchange, link, send));
      const result: any = await handler(params, exchange);
      const complete = link.modern ? { resultType: 'complete', ...result } : result;
      reply = typeof result === 'string' ? `{"jsonrpc":"2.0","id":${id},"result":${result}}` : { id, result: complete };
    } catch (error: any) {
      reply = { id, error: { code: error.code ?? -32603, message: error.message, data: error.data } };
    }
    link.running.delete(id);
    if (!exchange.cancelled) send(reply);
  }

  #standard(id: unknown, exchange: Exchange, link: Link, send: Send) {
    const { method, params } = exchange;
    const { capabilities = EVERYTHING, instructions } = this.options;
    if (method in LISTS) return { [LISTS[method as keyof typeof LISTS]]: [] };
    switch (`${link.modern ? 'modern' : 'legacy'} ${method}`) {
      case 'legacy initialize':
        return {
          protocolVersion: LEGACY_VERSION,
          capabilities,
          instructions,
          serverInfo: { name: 'puppet', version: '1' },
        };
      case 'legacy resources/subscribe':
        link.uris.add(params.uri);
        return {};
      case 'legacy resources/unsubscribe':
        link.uris.delete(params.uri);
        return {};
      case 'legacy ping':
      case 'legacy logging/setLevel':
        return {};
      case 'modern server/discover':
        return { supportedVersions: [MODERN_VERSION], capabilities, instructions, ttlMs: 0, cacheScope: 'private' };
      case 'modern subscriptions/listen':
        return this.#listen(id, exchange, link, send);
      default:
        throw Object.assign(new Error('Method not found'), { code: -32601 });
    }
  }

  #listen(id: unknown, exchange: Exchange, link: Link, send: Send) {
    const filter = exchange.params.notifications;
    const tag = { _meta: { [SUBSCRIPTION_ID]: id } };
    return new Promise((resolve) => {
      const listen = { id, filter, send, end: () => this.#listens.delete(listen) && resolve(tag) };
      this.#listens.add(listen);
      link.running.set(id, () => {
        exchange.cancelled = true;
        listen.end();
      });
      exchange.notify('notifications/subscriptions/acknowledged', { notifications: filter, ...tag });
    });
  }
}

const encode = (message: object | string) =>
  typeof message === 'string' ? message : JSON.stringify({ jsonrpc: '2.0', ...message });

export function puppet(options: PuppetOptions = {}) {
  return new Puppet(options).start();
}

/** Holds a handler back until the test opens it. */
export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

export const textResource = (uri: string, text: string, more = {}) => ({ contents: [{ uri, text }], ...more });
export const textResult = (text: string) => ({ content: [{ type: 'text', text }] });
export const tool = (name: string, more = {}) => ({ name, inputSchema: { type: 'object' }, ...more });

export const cacheStatus = (result: any): string => result._meta['mcp-federate/cache'].status;

/** A running proxy's figures for one upstream. */
export async function upstreamStatus({ url }: { url: string }, name: string) {
  const { upstreams } = (await (await fetch(new URL('/api/status', url))).json()) as any;
  return upstreams.find((upstream: any) => upstream.name === name);
}
