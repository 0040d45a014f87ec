import type { Readable } from 'node:stream';

/** Splits at newlines only. On Node 24 `readline` also splits at U+2028, which JSON strings may hold. */
export function onLine(stream: Readable, listener: (line: string) => void): void {
  let unfinished = '';
  stream.setEncoding('utf8').on('data', (chunk: string) => {
    const lines = chunk.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop()!;
    for (const line of lines) listener(line);
  });
}
