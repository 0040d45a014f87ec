import { pathToFileURL } from 'node:url';
import { REVISION, type Era } from '../protocol.js';
import type { Headers, Message, Result, Wire } from './wire.js';

/** A request, and how to tell that its result is the right one. */
export interface Work {
  method: string;
  params: { uri?: string; name?: string; [other: string]: unknown };
  isRight(result: Result): boolean;
}

export class WrongAnswer extends Error {}

/** A JSON-RPC error. */
export class Refused extends Error {
  readonly code?: number;

  constructor(error: Message['error']) {
    super(`error ${error?.code}: ${error?.message}`);
    this.code = error?.code;
  }
}

/** A named client at work in a folder, which it offers as its root. */
export interface Agent {
  name: string;
  folder: string;
}

const introduce = (agent?: Agent): { clientInfo: object; capabilities: object } => ({
  clientInfo: { name: agent?.name ?? 'bench', version: '1.0.0' },
  capabilities: agent ? { roots: {} } : {},
});

// Ids all have ten digits, so that requests and replies keep their length.
const ID_DIGITS = 10;
let nextId = 1_000_000_000;

function resultOf(reply: Buffer, id: number): Result {
  const text = reply.toString();
  const json = text.startsWith('{') ? text : text.slice(text.lastIndexOf('data: {') + 'data: '.length);
  const message = JSON.parse(json) as Message;
  if (message.id !== id) throw new WrongAnswer(`request ${id} was answered with ${json.slice(0, 200)}`);
  if (!message.result) throw new Refused(message.error);
  return message.result;
}

function checked(work: Work, result: Result): Result {
  if (work.isRight(result)) return result;
  throw new WrongAnswer(`wrong answer to ${work.method}: ${JSON.stringify(result).slice(0, 300)}`);
}

/** An MCP client of either era. */
export class Session {
  /** The server's. */
  capabilities: object = {};
  wasAskedForRoots = false;

  private constructor(
    private readonly wire: Wire,
    private readonly era: Era,
    private readonly agent?: Agent,
  ) {}

  static async open(wire: Wire, era: Era, agent?: Agent): Promise<Session> {
    const session = new Session(wire, era, agent);
    if (agent) await session.offerRoot(agent.folder);
    if (era === 'modern') {
      await session.handshake('server/discover');
    } else {
      await session.handshake('initialize', { protocolVersion: REVISION.legacy, ...introduce(agent) });
      const initialized = '{"jsonrpc":"2.0","method":"notifications/initialized"}\n';
      await wire.send(wire.preamble({ 'mcp-protocol-version': REVISION.legacy }, initialized.length) + initialized);
    }
    return session;
  }

  async request(method: string, params: Work['params'] = {}): Promise<Result> {
    const id = nextId++;
    return resultOf(await this.wire.send(this.encoder(method, params)(id), id), id);
  }

  async perform(work: Work): Promise<Result> {
    return checked(work, await this.request(work.method, work.params));
  }

  /**
   * Performs the same work on each call. A reply that equals a checked one byte for byte, apart from the id it must
   * carry, needs no parsing; any other is parsed and checked in full.
   */
  repeater(work: Work): () => Promise<void> {
    const encode = this.encoder(work.method, work.params);
    let known: Buffer | undefined;
    let idOffset = 0;
    return async () => {
      const id = nextId++;
      const reply = await this.wire.send(encode(id), id);
      known?.write(String(id), idOffset, 'latin1');
      if (known?.equals(reply)) return;
      checked(work, resultOf(reply, id));
      known = Buffer.from(reply);
      idOffset = known.indexOf(String(id));
    };
  }

  /** Resolves once the server has accepted the subscriptions. */
  async subscribe(uris: string[], onUpdate: (uri: string) => void): Promise<void> {
    const onMessage = ({ method, params }: Message): void => {
      if (method === 'notifications/resources/updated') onUpdate(params!.uri!);
    };
    if (this.era === 'legacy') {
      await this.wire.listen(onMessage);
      for (const uri of uris) await this.request('resources/subscribe', { uri });
      return;
    }
    const request = this.encoder('subscriptions/listen', { notifications: { resourceSubscriptions: uris } })(nextId++);
    await new Promise<void>((resolve, reject) => {
      const onEvent = (message: Message): void =>
        message.method === 'notifications/subscriptions/acknowledged' ? resolve() : onMessage(message);
      this.wire.listen(onEvent, request).catch(reject);
    });
  }

  /** The bytes of a request, for any id. */
  encoder(method: string, params: Work['params']): (id: number) => string {
    const headers: Headers = { 'mcp-protocol-version': REVISION[this.era] };
    if (this.era === 'modern') {
      const name = params.name ?? params.uri;
      Object.assign(headers, { 'mcp-method': method }, name && { 'mcp-name': name });
      const { clientInfo, capabilities } = introduce(this.agent);
      const _meta = {
        'io.modelcontextprotocol/protocolVersion': REVISION.modern,
        'io.modelcontextprotocol/clientInfo': clientInfo,
        'io.modelcontextprotocol/clientCapabilities': capabilities,
      };
      params = { ...params, _meta };
    }
    const before = '{"jsonrpc":"2.0","id":';
    const after = `,"method":"${method}","params":${JSON.stringify(params)}}\n`;
    const start = this.wire.preamble(headers, before.length + ID_DIGITS + Buffer.byteLength(after)) + before;
    return (id) => start + id + after;
  }

  close(): void {
    this.wire.close();
  }

  private offerRoot(folder: string): Promise<void> {
    const result = { roots: [{ uri: pathToFileURL(folder).href }] };
    return this.wire.listen(({ id, method }) => {
      if (method !== 'roots/list') return;
      this.wasAskedForRoots = true;
      void this.wire.send(`${JSON.stringify({ jsonrpc: '2.0', id, result })}\n`);
    });
  }

  private async handshake(method: string, params?: Work['params']): Promise<void> {
    this.capabilities = (await this.request(method, params)).capabilities ?? {};
  }
}
