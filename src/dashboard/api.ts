import type { Matches, ExplorerRead, Search } from '../admin/explorer.js';
import type { Restarted } from '../admin/restart.js';
import type { Status } from '../admin/status.js';
import type { ToolForm, ToolOutcome } from '../admin/tools.js';

const TOKEN_KEY = 'mcp-federate/token';
const STATUS_TIMEOUT_MS = 10_000;

/** The proxy wants an admin's token, or another one. The message says what is wrong with the one sent. */
export class Unauthorized extends Error {}

/** Kept for this tab only. Unlike a cookie, it goes with no request that this page did not make. */
export const token = {
  get: (): string | null => sessionStorage.getItem(TOKEN_KEY),
  set: (value: string): void => sessionStorage.setItem(TOKEN_KEY, value),
  forget: (): void => sessionStorage.removeItem(TOKEN_KEY),
};

async function ask<T>(name: string, body?: object, signal?: AbortSignal): Promise<T> {
  const bearer = token.get();
  // A relative path also works where a reverse proxy serves the page below a prefix.
  const response = await fetch(`api/${name}`, {
    method: body ? 'POST' : 'GET',
    headers: { 'content-type': 'application/json', ...(bearer && { authorization: `Bearer ${bearer}` }) },
    body: JSON.stringify(body),
    signal,
  });
  if (response.ok) return (await response.json()) as T;
  if (response.status === 401) throw new Unauthorized(bearer ? 'This token is not valid.' : '');
  if (response.status === 403 && !body) throw new Unauthorized('This token is not an admin’s.');
  const { error } = (await response.json().catch(() => ({}))) as { error?: string | { message?: string } };
  throw new Error((typeof error === 'string' ? error : error?.message) ?? `HTTP ${response.status}`);
}

export const api = {
  status: () => ask<Status>('status', undefined, AbortSignal.timeout(STATUS_TIMEOUT_MS)),
  purge: (glob: string) => ask<{ purged: number }>('purge', { glob }),
  restart: (server: string) => ask<Restarted>('restart', { server }),
  tools: (wanted: Search, signal: AbortSignal) => ask<Matches>('tools', wanted, signal),
  tool: (name: string, signal: AbortSignal) => ask<ToolForm>('tool', { name }, signal),
  call: (name: string, json: string, signal: AbortSignal) => ask<ToolOutcome>('call', { name, json }, signal),
  search: (wanted: Partial<Search>, signal: AbortSignal) => ask<Matches>('search', wanted, signal),
  read: (uri: string, signal: AbortSignal) => ask<ExplorerRead>('read', { uri }, signal),
  complete: (template: string, name: string, values: Record<string, string>, signal: AbortSignal) =>
    ask<{ values: string[] }>('complete', { template, name, values: new URLSearchParams(values).toString() }, signal),
};
