import { Socket } from 'node:net';
import { WINDOWS } from './platform.js';

/** Whether processes meet at named pipes, which have no file, instead of Unix sockets. */
export const NAMED_PIPES = WINDOWS;

interface StandardStream {
  _handle?: { setBlocking?(blocking: boolean): number };
  _write?: unknown;
  _writev?: unknown;
}

/**
 * On Windows, Node writes to a standard pipe synchronously, so a reader that stops would freeze this process.
 * It has no option for that. Writing from its thread pool instead would keep the process from exiting.
 */
export function writeWithoutBlocking(stream: NodeJS.WriteStream): void {
  if (!WINDOWS || stream.isTTY || !(stream instanceof Socket)) return;
  const internals = stream as StandardStream;
  if (internals._handle?.setBlocking?.(false) !== 0) return;
  // These two hide the socket's own asynchronous methods.
  delete internals._write;
  delete internals._writev;
}
