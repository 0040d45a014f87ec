// The parts of the entry with which a client starts the proxy.
import type { ServerInput } from '../schema.js';
import { duration } from '../values/units.js';
import type { Client, Variables } from './client.js';

/** The name of the proxy in a client's file. */
export const PROXY_NAME = 'federate';

/** Covers the proxy's own wait for slow servers in the handshake and the first list. */
const START_SECONDS = 40;

const NETWORK_VARIABLE = /^((https?|all|no)_proxy|NODE_EXTRA_CA_CERTS)$/i;

interface CallLimit {
  key?: string;
  perSecond: number;
  /** The seconds left to a server that has no limit of its own, no fewer than the client's default. */
  usual: number;
  /** The seconds that the client accepts. */
  most?: number;
}

interface EntryForm {
  table?: string;
  /** How it refers to the variable `NAME`. Unset if it hands its whole environment on, or cannot refer to one. */
  reference?: string;
  /** How it refers to the input `NAME`. */
  input?: string;
  limit?: CallLimit;
  /** Keys that the client wants in every entry. */
  fixed?: object;
}

/** The entry of a client that keeps `command`, `args` and `env` in an object of servers by name. */
export function plainEntry(form: EntryForm = {}): Client['entry'] {
  const { table = 'mcpServers', limit, fixed } = form;
  return ({ command, args, env }, variables, servers) => ({
    path: [table, PROXY_NAME],
    value: {
      ...fixed,
      command,
      args,
      ...unlessEmpty('env', { ...references(form, passedOn(variables, servers)), ...env }),
      ...(limit && callLimit(limit, servers)),
    },
  });
}

export function unlessEmpty(key: string, value: object = {}): object {
  return Object.keys(value).length > 0 ? { [key]: value } : {};
}

/** The client reached remote servers with its own network settings, which the proxy now needs. */
export function passedOn(variables: Variables, servers: ServerInput[]): Variables {
  const isRemote = servers.some(({ url, disabled }) => url && !disabled);
  const network = Object.keys(process.env).filter((name) => isRemote && NETWORK_VARIABLE.test(name));
  return new Map([...variables, ...network.map((name) => [name, undefined] as const)]);
}

export function references({ reference, input }: EntryForm, variables: Variables): Record<string, string> {
  if (!reference) return {};
  return Object.fromEntries(
    [...variables].map(([name, id]) => [
      name,
      input && id !== undefined ? input.replace('NAME', () => id) : reference.replace('NAME', name),
    ]),
  );
}

export function startSeconds(servers: ServerInput[]): number {
  const enabled = servers.filter(({ disabled }) => !disabled);
  return Math.max(START_SECONDS, ...enabled.map(({ startupTimeout }) => secondsOf(startupTimeout) ?? 0));
}

/** One entry stands for all servers, so the client must wait as long as for the slowest. The proxy keeps the others'. */
export function callLimit(
  { key = 'timeout', perSecond, usual, most = Infinity }: CallLimit,
  servers: ServerInput[],
): object {
  const written = servers.filter(({ disabled }) => !disabled).map(({ requestTimeout }) => secondsOf(requestTimeout));
  if (written.every((seconds) => seconds === undefined)) return {};
  const longest = Math.min(most, Math.max(START_SECONDS, ...written.map((seconds) => seconds ?? usual)));
  return Number.isFinite(longest) ? { [key]: longest * perSecond } : {};
}

function secondsOf(text: string | undefined): number | undefined {
  const ms = duration.safeParse(text).data;
  return ms === undefined ? undefined : Math.ceil(ms / 1000);
}

export function unreadSwitches(client: string): string {
  return `${client} keeps what you switch off in its window in the editor's database, which is not read. Set "disabled" or "deny" for that.`;
}
