import { connect, type Socket } from 'node:net';

export interface Response {
  status: number;
  head: string;
  /** A view of the connection's own buffer: valid until the next turn of the event loop. */
  body: Buffer;
}

interface Exchange {
  resolve(response: Response): void;
  reject(error: Error): void;
  onChunk?: (chunk: Buffer) => void;
}

/** With larger reads more of the kernel's work falls on the server's core, and 1 MiB replies fall short of wrk's rate. */
const READ_BYTES = 16_384;

/**
 * One HTTP/1.1 connection, one request at a time. The kernel writes straight into one reused buffer, because
 * `node:http` as a client costs more than the servers being measured.
 */
export class Connection {
  private readonly socket: Socket;
  private buffer = Buffer.allocUnsafe(2 * READ_BYTES);
  private exchange?: Exchange;
  private head = '';
  private contentLength?: number;
  /** Offsets into the buffer: the decoded body, then the bytes still to decode. */
  private bodyStart = 0;
  private bodyEnd = 0;
  private decoded = 0;
  private filled = 0;

  constructor(port: number) {
    const onread = { buffer: () => this.freeSpace(), callback: (bytes: number) => this.received(bytes) };
    let cause = new Error('the server closed the connection');
    this.socket = connect({ port, host: '127.0.0.1', noDelay: true, onread })
      .on('error', (error) => (cause = error))
      .on('close', () => this.exchange?.reject(cause));
  }

  get open(): boolean {
    return this.socket.writable;
  }

  /** With `onChunk`, a chunked response resolves at its head and then streams. */
  send(request: string, onChunk?: Exchange['onChunk']): Promise<Response> {
    return new Promise((resolve, reject) => {
      this.exchange = { resolve, reject, onChunk };
      this.socket.write(request);
    });
  }

  close(): void {
    this.socket.destroy();
  }

  private freeSpace(): Buffer {
    if (this.buffer.length - this.filled < READ_BYTES) {
      this.buffer = Buffer.concat([this.buffer], this.buffer.length * 2);
    }
    return this.buffer.subarray(this.filled, this.filled + READ_BYTES);
  }

  private received(bytes: number): true {
    this.filled += bytes;
    const data = this.buffer.subarray(0, this.filled);
    if ((this.head || this.readHead(data)) && this.readBody(data)) {
      this.exchange?.resolve(this.response());
      this.exchange = undefined;
      this.head = '';
      this.filled = 0;
    }
    return true;
  }

  private response(): Response {
    const { head, buffer, bodyStart, bodyEnd } = this;
    return { status: Number(head.slice(9, 12)), head, body: buffer.subarray(bodyStart, bodyEnd) };
  }

  private readHead(data: Buffer): boolean {
    const end = data.indexOf('\r\n\r\n', 0, 'latin1');
    if (end < 0) return false;
    this.head = data.toString('latin1', 0, end);
    this.bodyStart = this.bodyEnd = this.decoded = end + 4;
    const length = /\ncontent-length: *(\d+)/i.exec(this.head)?.[1];
    this.contentLength = !length && /\ntransfer-encoding: *chunked/i.test(this.head) ? undefined : Number(length ?? 0);
    if (this.exchange?.onChunk && this.contentLength === undefined) this.exchange.resolve(this.response());
    return true;
  }

  private readBody(data: Buffer): boolean {
    if (this.contentLength === undefined) return this.readChunks(data);
    this.bodyEnd = this.bodyStart + this.contentLength;
    return data.length >= this.bodyEnd;
  }

  private readChunks(data: Buffer): boolean {
    for (;;) {
      const start = data.indexOf(0x0a, this.decoded) + 1;
      if (start === 0) return false;
      const end = start + parseInt(data.toString('latin1', this.decoded, start), 16);
      if (data.length < end + 2) return false;
      if (end === start) return true;
      this.decoded = end + 2;
      if (this.exchange?.onChunk) this.exchange.onChunk(data.subarray(start, end));
      else this.bodyEnd += data.copy(data, this.bodyEnd, start, end);
    }
  }
}
