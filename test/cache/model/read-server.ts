interface Held {
  id: number;
  side: any;
}

/** An in-process upstream that answers reads and writes only when the schedule says so. */
export class ReadServer {
  /** The schedule's position, which orders everything that happens. */
  step = 0;
  readonly reads: (Held & { uri: string; receivedAt: number })[] = [];
  readonly writes: Held[] = [];
  subscribed = new Set<string>();
  #side: any;

  constructor(readonly subscribable: boolean) {}

  async connect(side: any) {
    this.#side = side;
    this.subscribed = new Set();
    side.onmessage = (message: any) => this.#receive(message, side);
  }

  answer({ id, side }: Held, result: object) {
    void side.send({ jsonrpc: '2.0', id, result });
  }

  fail({ id, side }: Held, message: string) {
    void side.send({ jsonrpc: '2.0', id, error: { code: -32603, message } });
  }

  notify(method: string, params = {}) {
    void this.#side.send({ jsonrpc: '2.0', method, params });
  }

  disconnect() {
    this.reads.length = 0;
    void this.#side.close();
  }

  #receive({ id, method, params }: any, side: any) {
    const held = { id, side };
    if (method === 'resources/read') return this.reads.push({ ...held, uri: params.uri, receivedAt: this.step });
    if (method === 'tools/call') return this.writes.push(held);
    if (method === 'resources/subscribe') this.subscribed.add(params.uri);
    if (method === 'resources/unsubscribe') this.subscribed.delete(params.uri);
    if (id === undefined) return;
    if (method !== 'initialize') return this.answer(held, {});
    const capabilities = { resources: { subscribe: this.subscribable, listChanged: true } };
    this.answer(held, { protocolVersion: '2025-11-25', capabilities, serverInfo: { name: 'model', version: '1' } });
  }
}
