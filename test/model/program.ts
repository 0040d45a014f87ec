import { EventEmitter } from 'node:events';
import { PassThrough } from 'node:stream';
import { type Era, LEGACY_VERSION, MODERN_VERSION } from '../support/index.js';
import { onLine } from '../support/lines.js';
import type { ModelProxy } from './proxy.js';

const SUBSCRIPTION_ID = 'io.modelcontextprotocol/subscriptionId';

/** One run of a local server for one proxy: its pipes, its handshake and its notifications, in either era. */
export abstract class ModelProgram {
  /** What the proxy takes for its child process. Without a pid, no signal is sent to a real one. */
  readonly child = Object.assign(new EventEmitter(), {
    stdin: new PassThrough(),
    stdout: new PassThrough(),
    stderr: new PassThrough(),
    exitCode: 1,
  });
  running = true;
  /** The filters of the open `subscriptions/listen` streams, by request id. */
  protected readonly listens = new Map<number, any>();

  constructor(
    readonly proxy: ModelProxy,
    private readonly era: Era,
    private readonly capabilities: object,
  ) {
    onLine(this.child.stdin as any, (line) => this.running && this.receive(JSON.parse(line)));
    this.child.stdin.on('close', () => this.#end());
  }

  answer(id: number, result: object) {
    const modern = this.era === 'modern' && { resultType: 'complete', ttlMs: 0, cacheScope: 'private' };
    this.send({ id, result: { ...modern, ...result } });
  }

  send(message: object) {
    if (!this.running) return;
    this.proxy.deliver(() => this.child.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`));
  }

  /** Returns whether anyone listens for it. */
  listChanged(kind: string) {
    return this.notify(`${kind}/list_changed`, {}, (filter) => filter[`${kind}ListChanged`]);
  }

  crash() {
    this.#end();
    // What it has written is read first.
    this.proxy.deliver(() => this.child.stdout.on('end', () => this.child.emit('close')).end());
  }

  protected ended() {}

  protected notify(name: string, params: object, wants: (filter: any) => boolean) {
    const method = `notifications/${name}`;
    if (this.era === 'legacy') return (this.send({ method, params }), true);
    const listens = [...this.listens].filter(([, filter]) => wants(filter));
    for (const [id] of listens) this.send({ method, params: { ...params, _meta: { [SUBSCRIPTION_ID]: id } } });
    return listens.length > 0;
  }

  /** Any other request gets an empty result. */
  protected receive({ id, method, params }: any): unknown {
    const { capabilities } = this;
    switch (method) {
      case 'initialize':
        return this.answer(id, {
          protocolVersion: LEGACY_VERSION,
          capabilities,
          serverInfo: { name: 'model', version: '1' },
        });
      case 'server/discover':
        return this.answer(id, { supportedVersions: [MODERN_VERSION], capabilities });
      case 'subscriptions/listen':
        this.listens.set(id, params.notifications);
        return this.send({
          method: 'notifications/subscriptions/acknowledged',
          params: { notifications: params.notifications, _meta: { [SUBSCRIPTION_ID]: id } },
        });
      case 'notifications/cancelled':
        return this.listens.delete(params.requestId);
    }
    return method && id !== undefined && this.answer(id, {});
  }

  #end() {
    if (!this.running) return;
    this.running = false;
    this.ended();
  }
}
