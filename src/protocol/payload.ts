/** Text as it came off the wire: large messages stay UTF-8 bytes, which need not be decoded to be passed on. */
export type Text = string | Buffer;

/** One message, in the pieces that it is written in. No character spans two pieces. */
export type Payload = string | readonly Text[];

/** From this size on, keeping bytes as they are costs less than decoding them. */
export const LARGE = 16 * 1024;

export function toText(bytes: Buffer, start = 0, end = bytes.length): Text {
  return end - start < LARGE ? bytes.toString('utf8', start, end) : bytes.subarray(start, end);
}

export function joinChunks(chunks: Buffer[]): Text {
  return toText(chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks));
}

export function piecesOf(payload: Payload): readonly Text[] {
  return typeof payload === 'string' ? [payload] : payload;
}

export function payloadText(payload: Payload): string {
  return typeof payload === 'string' ? payload : payload.join('');
}

export function byteLength(payload: Payload): number {
  let length = 0;
  for (const piece of piecesOf(payload)) length += typeof piece === 'string' ? Buffer.byteLength(piece) : piece.length;
  return length;
}

/** Copies the pieces into `bytes`, which has their length. */
export function payloadBytes(payload: Payload, bytes: Buffer = Buffer.allocUnsafe(byteLength(payload))): Buffer {
  let at = 0;
  for (const piece of piecesOf(payload)) {
    at += typeof piece === 'string' ? bytes.write(piece, at) : piece.copy(bytes, at);
  }
  return bytes;
}

/** The pieces of a JSON array whose items are encoded already. */
export function arrayOf(items: readonly Text[]): Text[] {
  return ['[', ...items.flatMap((item) => [',', item]).slice(1), ']'];
}
