import { EventEmitter } from 'node:events';
import { PassThrough } from 'node:stream';
import { type Era, LEGACY_VERSION, MODERN_VERSION, tool } from '../../support/index.js';
import { onLine } from '../../support/lines.js';
import { type ModelClient, SENDER } from './client.js';
import type { ModelProxy } from './proxy.js';

const READ_ONLY = { annotations: { readOnlyHint: true } };
const WRITING = ['save', 'edit', 'click'];
const LISTS = {
  tools: [tool('find', READ_ONLY), tool('open', READ_ONLY), ...WRITING.map((name) => tool(name))],
  prompts: [{ name: 'greet' }],
  resources: [],
  resourceTemplates: [],
};
const SUBSCRIPTION_ID = 'io.modelcontextprotocol/subscriptionId';

/** What a server has been told about its client. */
export interface Audience {
  name?: string;
  flavour?: string;
  root?: string;
}

/** A read or a write, which the schedule answers. */
export interface Received {
  process: ModelProcess;
  id: number;
  method: string;
  params: any;
  writes: boolean;
  sender: string;
  audience: Audience;
}

interface Options {
  era: Era;
  /** Its capability for resources. */
  resources: object;
  received(request: Received): void;
  ended(process: ModelProcess): void;
}

const audienceOf = (info: any, capabilities: any): Audience => ({
  name: info?.name === 'mcp-federate' ? undefined : info?.name,
  flavour: capabilities.experimental?.flavour.flavour,
});

/** One run of a local server for one proxy. */
export class ModelProcess {
  /** What the proxy takes for its child process. Without a pid, no signal is sent to a real one. */
  readonly child = Object.assign(new EventEmitter(), {
    stdin: new PassThrough(),
    stdout: new PassThrough(),
    stderr: new PassThrough(),
    exitCode: 1,
  });
  running = true;
  /** The clients whose writes have left state in it, with the step of each one's first. */
  readonly writers = new Map<ModelClient, number>();
  readonly #subscribed = new Set<string>();
  /** The filters of the open `subscriptions/listen` streams, by request id. */
  readonly #listens = new Map<number, any>();
  #audience: Audience = {};
  #hasRoots = false;

  constructor(
    readonly proxy: ModelProxy,
    readonly server: string,
    readonly env: string | undefined,
    private readonly options: Options,
  ) {
    onLine(this.child.stdin as any, (line) => this.running && this.#receive(JSON.parse(line)));
    this.child.stdin.on('close', () => this.#end());
  }

  answer(id: number, result: object) {
    const modern = this.options.era === 'modern' && { resultType: 'complete', ttlMs: 0, cacheScope: 'private' };
    this.send({ id, result: { ...modern, ...result } });
  }

  send(message: object) {
    if (!this.running) return;
    this.proxy.deliver(() => this.child.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`));
  }

  isSubscribed(uri: string) {
    const filters = [...this.#listens.values()];
    return this.#subscribed.has(uri) || filters.some((filter) => filter.resourceSubscriptions?.includes(uri));
  }

  updated(uri: string) {
    this.#notify('resources/updated', { uri }, (filter) => filter.resourceSubscriptions?.includes(uri));
  }

  /** Returns whether anyone listens for it. */
  listChanged(kind: string) {
    return this.#notify(`${kind}/list_changed`, {}, (filter) => filter[`${kind}ListChanged`]);
  }

  crash() {
    this.#end();
    // What it has written is read first.
    this.proxy.deliver(() => this.child.stdout.on('end', () => this.child.emit('close')).end());
  }

  #end() {
    if (!this.running) return;
    this.running = false;
    this.options.ended(this);
  }

  #notify(name: string, params: object, wants: (filter: any) => boolean) {
    const method = `notifications/${name}`;
    if (this.options.era === 'legacy') return (this.send({ method, params }), true);
    const listens = [...this.#listens].filter(([, filter]) => wants(filter));
    for (const [id] of listens) this.send({ method, params: { ...params, _meta: { [SUBSCRIPTION_ID]: id } } });
    return listens.length > 0;
  }

  #receive({ id, method, params, result }: any) {
    const announced = { listChanged: true };
    const capabilities = { tools: announced, prompts: announced, resources: this.options.resources };
    switch (method) {
      case undefined:
        return void (this.#audience.root = result?.roots[0]?.uri);
      case 'initialize':
        this.#audience = audienceOf(params.clientInfo, params.capabilities);
        this.#hasRoots = !!params.capabilities.roots;
        return this.answer(id, {
          protocolVersion: LEGACY_VERSION,
          capabilities,
          serverInfo: { name: this.server, version: '1' },
        });
      case 'server/discover':
        return this.answer(id, { supportedVersions: [MODERN_VERSION], capabilities });
      case 'notifications/initialized':
      case 'notifications/roots/list_changed':
        return this.#hasRoots && this.send({ id: 'roots', method: 'roots/list' });
      case 'resources/read':
      case 'tools/call':
      case 'prompts/get':
        return this.#hold(id, method, params);
      case 'subscriptions/listen':
        this.#listens.set(id, params.notifications);
        return this.send({
          method: 'notifications/subscriptions/acknowledged',
          params: { notifications: params.notifications, _meta: { [SUBSCRIPTION_ID]: id } },
        });
      case 'notifications/cancelled':
        return this.#listens.delete(params.requestId);
      case 'resources/subscribe':
        this.#subscribed.add(params.uri);
        break;
      case 'resources/unsubscribe':
        this.#subscribed.delete(params.uri);
    }
    if (id !== undefined) this.answer(id, method.endsWith('list') ? LISTS : {});
  }

  #hold(id: number, method: string, params: any) {
    const { _meta: meta, inputResponses } = params;
    let audience = { ...this.#audience };
    if (this.options.era === 'modern') {
      const capabilities = meta['io.modelcontextprotocol/clientCapabilities'];
      // A modern server has to ask for roots with each request that depends on them. Here, its prompt does.
      if (method === 'prompts/get' && capabilities.roots && !inputResponses) {
        return this.answer(id, { resultType: 'input_required', inputRequests: { roots: { method: 'roots/list' } } });
      }
      const root = inputResponses?.roots.roots[0].uri;
      audience = { ...audienceOf(meta['io.modelcontextprotocol/clientInfo'], capabilities), root };
    }
    const writes = WRITING.includes(params.name);
    this.options.received({ process: this, id, method, params, writes, sender: meta[SENDER], audience });
  }
}
