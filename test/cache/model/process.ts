import { type Era, tool } from '../../support/index.js';
import { type ModelClient, SENDER } from '../../model/client.js';
import { ModelProgram } from '../../model/program.js';
import type { ModelProxy } from '../../model/proxy.js';

const READ_ONLY = { annotations: { readOnlyHint: true } };
const WRITING = ['save', 'edit', 'click'];
const LISTS = {
  tools: [tool('find', READ_ONLY), tool('open', READ_ONLY), ...WRITING.map((name) => tool(name))],
  prompts: [{ name: 'greet' }],
  resources: [],
  resourceTemplates: [],
};
const ANNOUNCED = { listChanged: true };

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

/** A server that holds its reads and writes until the schedule answers them. */
export class ModelProcess extends ModelProgram {
  /** The clients whose writes have left state in it, with the step of each one's first. */
  readonly writers = new Map<ModelClient, number>();
  readonly #subscribed = new Set<string>();
  #audience: Audience = {};
  #hasRoots = false;

  constructor(
    proxy: ModelProxy,
    readonly server: string,
    readonly env: string | undefined,
    private readonly options: Options,
  ) {
    super(proxy, options.era, { tools: ANNOUNCED, prompts: ANNOUNCED, resources: options.resources });
  }

  isSubscribed(uri: string) {
    const filters = [...this.listens.values()];
    return this.#subscribed.has(uri) || filters.some((filter) => filter.resourceSubscriptions?.includes(uri));
  }

  updated(uri: string) {
    this.notify('resources/updated', { uri }, (filter) => filter.resourceSubscriptions?.includes(uri));
  }

  protected override ended() {
    this.options.ended(this);
  }

  protected override receive(message: any) {
    const { id, method, params, result } = message;
    switch (method) {
      case undefined:
        return void (this.#audience.root = result?.roots[0]?.uri);
      case 'initialize':
        this.#audience = audienceOf(params.clientInfo, params.capabilities);
        this.#hasRoots = !!params.capabilities.roots;
        break;
      case 'notifications/initialized':
      case 'notifications/roots/list_changed':
        return this.#hasRoots && this.send({ id: 'roots', method: 'roots/list' });
      case 'resources/read':
      case 'tools/call':
      case 'prompts/get':
        return this.#hold(id, method, params);
      case 'resources/subscribe':
        this.#subscribed.add(params.uri);
        break;
      case 'resources/unsubscribe':
        this.#subscribed.delete(params.uri);
    }
    return method.endsWith('list') ? this.answer(id, LISTS) : super.receive(message);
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
