import { type Era, LEGACY_VERSION, MODERN_VERSION } from '../support/index.js';
import { httpLink, type Link, stdioLink } from './links.js';
import type { ModelProxy } from './proxy.js';

/** A key of `_meta` that reaches the server and is in no cache key, so that an answer can say who asked for it. */
export const SENDER = 'claudecode/toolUseId';

export interface Traits {
  era: Era;
  name: string;
  /** A capability that servers tailor their answers to. */
  flavour: string;
  /** Its token's name, over HTTP. Without one it is a window, which has its proxy to itself over stdio. */
  caller?: string;
}

export interface Reply {
  result?: any;
  error?: { message: string };
}

export class ModelClient {
  /** Every folder that the client has had as its root, the present one last. */
  readonly roots: string[];
  gone = false;
  /** Resolves once its handshake is over. */
  readonly ready: Promise<void> | undefined;
  onNotification: ((method: string) => void) | undefined;
  readonly #link: Link;
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  readonly #envelope: object | undefined;
  #ids = 0;

  constructor(
    readonly id: string,
    readonly proxy: ModelProxy,
    readonly traits: Traits,
    root: string,
  ) {
    const { era, name, flavour, caller } = traits;
    const receive = (message: any) => this.#receive(message);
    this.roots = [root];
    this.#link = caller
      ? httpLink(proxy, receive, `token-of-${caller}`, era === 'modern' ? id : undefined)
      : stdioLink(proxy, receive);
    const clientInfo = { name, version: '1' };
    const capabilities = { experimental: { flavour: { flavour } }, ...(root && { roots: { listChanged: true } }) };
    if (era === 'modern') {
      this.#envelope = {
        'io.modelcontextprotocol/protocolVersion': MODERN_VERSION,
        'io.modelcontextprotocol/clientCapabilities': capabilities,
        'io.modelcontextprotocol/clientInfo': clientInfo,
      };
    } else {
      const hello = { protocolVersion: LEGACY_VERSION, capabilities, clientInfo };
      this.ready = this.request('initialize', hello).then(() =>
        this.#link.send({ method: 'notifications/initialized' }),
      );
    }
  }

  /** Never resolves once `signal` has cancelled it, or the client has gone. */
  async request(method: string, params: object, signal?: AbortSignal): Promise<Reply> {
    const id = ++this.#ids;
    const cancel = () => this.#waiting.delete(id) && this.#link.cancel(id);
    signal?.addEventListener('abort', cancel);
    const reply = await new Promise<Reply>((resolve) => {
      this.#waiting.set(id, resolve);
      this.#link.send({ id, method, params: { ...params, _meta: { ...this.#envelope, [SENDER]: this.id } } });
    });
    if (reply.result?.resultType !== 'input_required') return reply;
    const { inputRequests, requestState } = reply.result;
    const inputResponses = Object.fromEntries(Object.keys(inputRequests).map((key) => [key, this.#listRoots()]));
    return this.request(method, { ...params, inputResponses, requestState }, signal);
  }

  moveTo(root: string) {
    if (!this.roots[0]) return;
    this.roots.push(root);
    if (this.traits.era === 'legacy') this.#link.send({ method: 'notifications/roots/list_changed' });
  }

  leave() {
    this.gone = true;
    this.#link.close();
  }

  #receive(message: any) {
    const { id, method } = message;
    if (this.gone) return;
    if (method === 'roots/list') return this.#link.send({ id, result: this.#listRoots() });
    if (method) return this.onNotification?.(method);
    this.#waiting.get(id)?.(message);
    this.#waiting.delete(id);
  }

  #listRoots() {
    return { roots: [{ uri: this.roots.at(-1) }] };
  }
}
