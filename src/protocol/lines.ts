import type { Writable } from 'node:stream';
import { type RequestId, SNIFF_LENGTH, sniffId } from './messages.js';
import { firstNonSpace, joinChunks, type Payload } from './json/payload.js';

const NEWLINE = 0x0a;

/** Splits bytes into lines. A line over `limit` bytes is dropped as it streams past, and reported by its id and its start. */
export class LineReader {
  #chunks: Buffer[] = [];
  #size = 0;
  #oversized: { head: string; tail: Buffer } | undefined;

  constructor(
    private readonly limit: number,
    private readonly onLine: (line: Buffer) => void,
    private readonly onOversized: (id: RequestId | undefined, head: string) => void,
  ) {}

  push(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE, start)) {
      if (this.#size === 0 && end - start <= this.limit) this.#emit(chunk.subarray(start, end));
      else {
        this.#keep(chunk.subarray(start, end));
        this.flush();
      }
      start = end + 1;
    }
    if (start < chunk.length) this.#keep(chunk.subarray(start));
  }

  /** Ends the current line. */
  flush(): void {
    const chunks = this.#chunks;
    const oversized = this.#oversized;
    this.#chunks = [];
    this.#size = 0;
    this.#oversized = undefined;
    if (oversized) this.onOversized(sniffId(oversized.head, oversized.tail.toString()), oversized.head);
    else this.#emit(joinChunks(chunks));
  }

  #keep(part: Buffer): void {
    this.#size += part.length;
    this.#chunks.push(part);
    if (this.#size <= this.limit) return;
    const head = this.#oversized?.head ?? Buffer.concat(this.#chunks, Math.min(this.#size, SNIFF_LENGTH)).toString();
    const ends = [this.#oversized?.tail ?? Buffer.alloc(0), ...this.#chunks].slice(-SNIFF_LENGTH);
    const tail = Buffer.concat(ends.map((end) => end.subarray(-SNIFF_LENGTH))).subarray(-SNIFF_LENGTH);
    this.#oversized = { head, tail };
    this.#chunks = [];
  }

  #emit(line: Buffer): void {
    if (firstNonSpace(line) !== undefined) this.onLine(line);
  }
}

/** Writes lines. All that are written in one turn of the event loop leave in one system call. */
export class LineWriter {
  #corked = false;

  constructor(private readonly stream: Writable) {}

  write(payload: Payload): void {
    if (!this.#corked) {
      this.#corked = true;
      this.stream.cork();
      setImmediate(this.#uncork);
    }
    if (typeof payload === 'string') this.stream.write(`${payload}\n`);
    else for (const part of [...payload, '\n']) this.stream.write(part);
  }

  readonly #uncork = (): void => {
    this.#corked = false;
    this.stream.uncork();
  };
}
