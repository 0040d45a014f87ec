import type { Readable, Writable } from 'node:stream';
import type { Dispatcher } from '../federation/dispatcher.js';
import { LineReader, LineWriter } from '../protocol/lines.js';
import { invalid } from '../protocol/messages.js';
import { Duplex, type Line } from './duplex.js';
import type { ModernEndpoint } from './modern/endpoint.js';
import { CONGESTION_BYTES } from './outbox.js';

/** Serves one client over a pair of streams. Resolves when the client has hung up; its last requests may still be running. */
export function serveStreams(
  dispatcher: Dispatcher,
  modern: ModernEndpoint,
  input: Readable,
  output: Writable,
): Promise<void> {
  const writer = new LineWriter(output);
  const line: Line = {
    send: (message) => writer.write(message),
    whenDrained: (listener) => output.once('drain', listener),
    get congested() {
      return output.writableLength > CONGESTION_BYTES;
    },
  };
  // Upstreams start with the first message, since they must be told this client's capabilities.
  const duplex = new Duplex(dispatcher, modern, line, (client) => dispatcher.start(client));
  const { requestBody } = dispatcher.limits;
  const reader = new LineReader(
    requestBody,
    (text) => duplex.receive(text),
    (id) => duplex.handle(invalid(id, `The request exceeds ${requestBody} bytes (limits.requestBody)`)),
  );
  output.setMaxListeners(0);
  input.on('data', (chunk: Buffer) => {
    reader.push(chunk);
    if (!line.congested) return;
    // A client that does not read its answers gets no more requests served until it does.
    input.pause();
    line.whenDrained(() => input.resume());
  });
  return new Promise((resolve) => {
    const broken = (): void => {
      duplex.close();
      resolve();
    };
    input.on('error', broken).on('end', () => {
      reader.flush();
      resolve();
    });
    output.on('error', broken);
  });
}
