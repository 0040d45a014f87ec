import type { Problem } from '../admin/actions.js';
import type { Matches, ExplorerRead, Search } from '../admin/explorer.js';
import type { Restarted } from '../admin/restart.js';
import type { LogLine } from '../admin/server-log.js';
import type { Status } from '../admin/status.js';
import type { ToolForm, ToolOutcome, ToolProgress } from '../admin/tools.js';
import { recall, remember } from './tab-storage.js';

const STATUS_TIMEOUT_MS = 10_000;

/** The proxy wants an admin's token, or another one. The message says what is wrong with the one sent. */
export class Unauthorized extends Error {}

/** The proxy has answered that an action failed. Any other error leaves open whether it got the request. */
export class Refusal extends Error {
  constructor(readonly problem: Problem) {
    super(problem.error);
  }
}

/** Kept for this tab only. Unlike a cookie, it goes with no request that this page did not make. */
export const token = {
  get: (): string | undefined => recall('bearer'),
  set: (value: string): void => remember('bearer', value),
};

async function ask<T>(name: string, body?: object, signal?: AbortSignal): Promise<T> {
  return (await (await send(name, body, signal)).json()) as T;
}

async function send(name: string, body?: object, signal?: AbortSignal): Promise<Response> {
  const bearer = token.get();
  // A relative path also works where a reverse proxy serves the page below a prefix.
  const response = await fetch(`api/${name}`, {
    method: body ? 'POST' : 'GET',
    headers: { 'content-type': 'application/json', ...(bearer && { authorization: `Bearer ${bearer}` }) },
    body: JSON.stringify(body),
    signal,
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Unauthorized(bearer ? 'This token is not valid.' : '');
  if (response.status === 403 && name === 'status') throw new Unauthorized('This token is not an admin’s.');
  const { error, ...more } = (await response.json().catch(() => ({}))) as { error?: string | { message?: string } };
  const message = (typeof error === 'string' ? error : error?.message) ?? `HTTP ${response.status}`;
  // A 5xx may be from a reverse proxy that has given up waiting.
  throw response.status < 500 ? new Refusal({ ...more, error: message }) : new Error(message);
}

/** The answer is the last line of JSON. Those before it report progress. */
async function call(
  name: string,
  json: string,
  signal: AbortSignal,
  progressed: (progress: ToolProgress) => void,
): Promise<ToolOutcome> {
  const { body } = await send('call', { name, json }, signal);
  const reader = (body as ReadableStream<BufferSource>).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = '', done = false; !done;) {
    const chunk = await reader.read();
    done = chunk.done;
    const lines = (chunk.value ?? '\n').split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() as string;
    for (const line of lines.filter(Boolean)) {
      const message = JSON.parse(line) as { progress: ToolProgress } | Problem | ToolOutcome;
      if ('error' in message) throw new Refusal(message);
      if (!('progress' in message)) return message;
      progressed(message.progress);
    }
  }
  throw new Error('The response was cut off');
}

export const api = {
  status: () => ask<Status>('status', undefined, AbortSignal.timeout(STATUS_TIMEOUT_MS)),
  purge: (glob: string) => ask<{ purged: number }>('purge-with-store', { glob }),
  stored: (signal: AbortSignal) => ask<{ entries?: number }>('stored', undefined, signal),
  log: (server: string, signal: AbortSignal) =>
    ask<{ lines: LogLine[] }>(`log?server=${encodeURIComponent(server)}`, undefined, signal),
  restart: (server: string) => ask<Restarted>('restart', { server }),
  tools: (wanted: Search, signal: AbortSignal) => ask<Matches>('tools', wanted, signal),
  tool: (name: string, signal: AbortSignal) => ask<ToolForm>('tool', { name }, signal),
  call,
  search: (wanted: Partial<Search>, signal: AbortSignal) => ask<Matches>('search', wanted, signal),
  read: (uri: string, signal: AbortSignal) => ask<ExplorerRead>('read', { uri }, signal),
  complete: (template: string, name: string, values: Record<string, string>, signal: AbortSignal) =>
    ask<{ values: string[] }>('complete', { template, name, values: new URLSearchParams(values).toString() }, signal),
};
