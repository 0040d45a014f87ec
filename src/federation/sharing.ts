// Who may share what: a connection to a server, its saved lists, and a cached answer. Every such decision is made here,
// from facts that others gather.
//
// Two requests share an answer if they ask the same (`cache/entries/keys.ts`) and have the same `EntryKey`, and either
// use the same connection or have the same `StoredEntryKey`.
//
// What separates nothing, and why:
// - A client's version and protocol revision. Servers know clients by name, and the proxy translates revisions.
// - A caller's profile and access rules. They are applied to each request, above the cache.
// - A server's `isolation`. It says how many copies run, not what a copy answers.
// - An endpoint's `entry`. It picks the login, and that separates.
// - Timeouts, limits and `override`. They change no answer.
import { isDeepStrictEqual } from 'node:util';
import { digest } from '../base/digest.js';
import { getOrAdd } from '../base/maps.js';
import { canonical } from '../cache/entries/keys.js';
import type { Endpoint, ServerConfig } from '../config/types.js';
import type { Call, Client } from '../protocol/call.js';
import { type Caller, OPERATOR } from '../protocol/caller.js';
import { asString, type JsonObject } from '../protocol/json/json.js';
import type { Handshake } from '../protocol/handshake.js';
import { type Era, PRODUCT } from '../protocol/vocabulary.js';
import { declaredCapabilities } from '../upstream/rpc/introduction.js';

const MAX_NAME_LENGTH = 200;
const LIST_DIGEST_LENGTH = 16;

/** What this machine adds to the config of a server that runs on it. */
export interface Surroundings {
  /** The folder that the program runs in. For a `url` on loopback it is the proxy's, since projects take turns on a port. */
  path: string;
  /** Tells that folder, and those that the config names, from others that have or had the same paths. */
  folders: string[];
  /** Tells one container from another. */
  fileSystem: string | undefined;
  /** The inherited variables that may change what a program does. */
  variables: string[];
  /** Those of them that hold a credential are here instead. */
  credentials: string[];
  /** Changes with the program's files. */
  code: string;
}

/** One configured server in one proxy. */
export interface ServerFacts {
  readonly server: ServerConfig;
  /** Names the OAuth login that is used with it. */
  readonly login: string;
  /** Set where each caller acts as itself. A caller's id names its login, and is unset while it has none. */
  readonly callerLogins?: { idOf(caller: Caller): string | undefined };
  readonly surroundings: Surroundings | undefined;
  /** Set when the proxy serves one client only, as over stdio. */
  readonly soleClient: Client | undefined;
  /** Whether the proxy is one of several that serve the same clients from different machines. */
  readonly replica: boolean;
  readonly eras: {
    readonly main: Era | undefined;
    readonly apart: boolean;
    readonly sessionless: boolean;
    of(served: { era?: Era }): Era | undefined;
  };
}

/** One connection to a server. */
export interface ConnectionFacts {
  readonly upstream: ServerFacts;
  /** Differs for every connection of this process. */
  readonly serial: number;
  readonly audience: Audience;
  /** The client that the handshake named. One that takes the connection over later is not. */
  readonly introduced: Client | undefined;
  readonly handshake: Handshake | undefined;
  /** Whether its present process or session has been sent a write, and may have kept something of it. */
  readonly hasState: boolean;
}

// The same server

/** Whether a reload from `a` to `b` may keep the connections. */
export function keepsConnections(a: ServerConfig, b: ServerConfig): boolean {
  const keys = ['name', 'endpoint', 'protocol', 'isolation', 'stateless'] as const;
  return keys.every((key) => isDeepStrictEqual(a[key], b[key]));
}

/** Whether `b` takes the place of `a`, which may hold a port or a lock, or still be writing. */
export function succeeds(a: ServerConfig, b: ServerConfig): boolean {
  return a.name === b.name || isDeepStrictEqual(a.endpoint, b.endpoint);
}

/** Whose invalidations end whose entries. It holds little, so that they reach everyone while configs differ. */
export function addressOf({ name, endpoint }: ServerConfig): [name: string, address: unknown] {
  return [name, 'url' in endpoint ? endpoint.url : 'command' in endpoint ? [endpoint.command, endpoint.args] : ''];
}

/** Equal where two proxies get the same answers from a server. Nothing tells one in-process server from another. */
export function identityOf({ server: { name, endpoint }, login, surroundings, replica }: ServerFacts): string {
  // Replicas run the same program in the same place, each from its own files.
  const place = replica ? surroundings?.path : surroundings;
  return digest(
    JSON.stringify([name, endpoint.type === 'in-process' ? null : { ...endpoint, entry: undefined }, login, place]),
  );
}

// The same client

/** Tells clients apart. One without an id counts by its name and its roots. */
export function clientId({ id, caller, info, roots }: Client): string {
  return id ?? `${caller.id} ${roots?.key ?? ''} ${asString(info?.name)?.slice(0, MAX_NAME_LENGTH) ?? ''}`;
}

/** The headers that `caller` was given for a server. */
export function headersFor({ name }: ServerConfig, { grants = [] }: Caller): Record<string, string> | undefined {
  const sets = grants.filter(({ headers }) => Object.hasOwn(headers, name)).map(({ headers }) => headers[name]);
  return sets.length > 0 ? (Object.assign({}, ...sets) as Record<string, string>) : undefined;
}

const credentials = new WeakMap<Caller, Map<string, string>>();

/** A caller's own `Authorization` header takes the place of a login. */
export function hasOwnAuthorization(server: ServerConfig, caller: Caller): boolean {
  return headersFor(server, caller)?.authorization !== undefined;
}

/** Where each caller acts as itself, one without a login gets no connection, no lists and no entries. */
export function lacksLogin({ server, callerLogins }: ServerFacts, caller: Caller): boolean {
  return !!callerLogins && callerLogins.idOf(caller) === undefined && !hasOwnAuthorization(server, caller);
}

/** Names a caller's login and its headers, and is empty without either. A new login shares nothing with the last. */
export function credentialOf({ server, callerLogins }: ServerFacts, caller: Caller): string {
  return (callerLogins?.idOf(caller) ?? '') + headersId(server, caller);
}

function headersId(server: ServerConfig, caller: Caller): string {
  if (!caller.grants) return '';
  const byServer = getOrAdd(credentials, caller, () => new Map());
  return getOrAdd(byServer, server.name, () => {
    const headers = headersFor(server, caller);
    return headers ? digest(JSON.stringify(headers)) : '';
  });
}

// Connections

/** What separates two connections to one server. A field that is empty separates nobody. */
export interface ConnectionKey {
  credential: string;
  /** The id of a caller that shares with no other. The operator's is empty. */
  caller: string;
  /** The id of a client that has the connection to itself. */
  client: string;
  /** Set where a server speaks both eras, and so has a connection for each. */
  era: Era | '';
}

/** Whom a connection serves. */
export interface Audience {
  key: ConnectionKey;
  /** The caller that opened it, and whose credentials it carries. */
  caller: Caller;
  /** Set when it serves one client alone. */
  owner: Client | undefined;
  /** The era of the client that opened it. */
  era?: Era;
}

/** A client, or the audience of a connection. */
type Served = Pick<Audience, 'caller' | 'era'>;

/** The key of the operator's connection, which opens at start-up. */
const PRIMARY: ConnectionKey = { credential: '', caller: '', client: '', era: '' };

/** The same text for equal keys. */
export function idOf(key: ConnectionKey): string {
  return key === PRIMARY ? '' : `${key.era}\n${key.credential}\n${key.caller}\n${key.client}`;
}

export function primaryAudience({ soleClient }: ServerFacts): Audience {
  return { key: PRIMARY, caller: OPERATOR, owner: soleClient };
}

/** How many copies of a server run. An in-process server that is given as an instance takes only one connection. */
export function isolationOf({ isolation, stateless, endpoint }: ServerConfig): ServerConfig['isolation'] {
  if (stateless) return 'shared';
  return isolation === 'connection' && isInstance(endpoint) ? 'caller' : isolation;
}

export function isInstance(endpoint: Endpoint): boolean {
  return endpoint.type === 'in-process' && typeof endpoint.server !== 'function';
}

/** A legacy server may keep state for a connection, so callers share one only if the config says so. */
export function callersShare({ server, soleClient, callerLogins, eras }: ServerFacts, served: Served): boolean {
  return !soleClient && !callerLogins && (eras.of(served) === 'modern' || isolationOf(server) === 'shared');
}

/** Whether `client` gets a connection of its own for its tool calls. */
export function getsOwnConnection({ server, soleClient, eras }: ServerFacts, client: Client): boolean {
  return !soleClient && eras.of(client) !== 'modern' && !eras.sessionless && isolationOf(server) === 'connection';
}

/** Whether it needs that connection for its lists too: a shared one declares neither roots nor tasks. */
export function listsOnOwnConnection({ session, capabilities, roots }: Client): boolean {
  return session ? !!(capabilities.roots ?? capabilities.tasks) : roots !== undefined;
}

/** Whether the proxy answers a server's question for roots with those of `client`. A modern server asks the client. */
export function passesRoots(upstream: ServerFacts, client: Client): boolean {
  return upstream.soleClient ? upstream.eras.main !== 'modern' : getsOwnConnection(upstream, client);
}

export function sharedKey(upstream: ServerFacts, served: Served): ConnectionKey {
  const { eras } = upstream;
  const credential = credentialOf(upstream, served.caller);
  const caller = callersShare(upstream, served) ? '' : served.caller.id;
  const era = (eras.apart && served.era) || '';
  return !credential && !caller && (!era || era === eras.main) ? PRIMARY : { credential, caller, client: '', era };
}

export function ownKey(upstream: ServerFacts, client: Client): ConnectionKey {
  return { credential: credentialOf(upstream, client.caller), caller: '', client: clientId(client), era: '' };
}

/** Whether a process or session may keep what a write leaves in it. A `url` server without sessions cannot. */
export function mayHoldState({ upstream, handshake }: ConnectionFacts): boolean {
  return !upstream.server.stateless && !handshake?.sessionless;
}

// Saved lists

/** All saved lists under one such key are one server's: a change that is seen in one of them ends the others. */
export function listedServerKey({ server: { endpoint, protocol }, login }: ServerFacts): unknown {
  // The folder and the inherited variables are in each `ListKey`.
  return [{ ...endpoint, cwd: undefined, inherit: undefined, entry: undefined }, protocol, login];
}

/** What separates the saved lists of one server. `catalog/saved/record.ts` says when a folder or a client borrows. */
export type ListKey = {
  folder: string;
  /** The client that the server is told of, and its environment. A shared connection names only its era. */
  client: string;
  /** Empty unless the server asks for them. */
  roots: string;
  /** The caller and its headers. Lists never pass from one account to another. */
  account: string;
  /** The credentials among the inherited variables, if any. Only lists that were seen without any pass to others. */
  credentials: string;
  /** The program's files, and the proxy's release, since another may accept other items. */
  build: string;
};

export function listKey(
  { upstream, audience, introduced }: ConnectionFacts,
  era: Era | undefined,
  roots: string,
): ListKey {
  const { path, folders, variables, credentials, code } = upstream.surroundings ?? {};
  const { key, owner, caller } = audience;
  const short = (...values: unknown[]): string => digest(JSON.stringify(values)).slice(0, LIST_DIGEST_LENGTH);
  return {
    folder: short(path, folders),
    client: short(
      introduced ? [introduced.era, introduced.info?.name, introduced.capabilities] : era,
      variables,
      credentials,
    ),
    roots: roots && short(roots),
    account: short(owner ? caller.id : key.caller, key.credential),
    credentials: credentials?.length ? short(credentials) : '',
    build: short(code, PRODUCT.version),
  };
}

// Cache entries

/** What separates two answers to the same request on one connection. */
export interface EntryKey {
  /** What the server is told of the client: it may tailor its answer to a name or to capabilities. */
  client: string;
  /** Whom a private answer is for. It is empty where the server itself cannot tell callers apart. */
  caller: string;
}

/** What also separates them on two connections, in this process or through a store in another. */
export interface StoredEntryKey extends EntryKey {
  /** See `identityOf`. */
  server: string;
  /** Not even a public answer passes between two credentials. */
  credential: string;
  roots: string;
}

export function entryKey(connection: ConnectionFacts, { method, client }: Pick<Call, 'method' | 'client'>): EntryKey {
  const { upstream, audience, introduced, handshake } = connection;
  // A legacy server hears of its client once, in the handshake. A modern one does with each request.
  if (handshake?.era !== 'legacy') {
    const named = introduced ?? (method === 'tools/call' ? client : undefined);
    return { client: described('modern', named, client), caller: client.caller.partition };
  }
  return {
    client: introduced ? described('legacy', introduced, introduced) : 'legacy',
    caller: callersShare(upstream, audience) ? '' : client.caller.partition,
  };
}

/** Whether the answers on a connection may depend on the roots of its one client. */
export function dependsOnRoots({ audience, handshake }: ConnectionFacts): boolean {
  return handshake?.era !== 'modern' && !!audience.owner?.capabilities.roots;
}

/**
 * Unset where the answer is only for those who use this connection. `roots` names the roots that the server goes by,
 * where they are known.
 */
export function storedEntryKey(
  connection: ConnectionFacts & { upstream: { identity: string } },
  call: Pick<Call, 'method' | 'client'>,
  roots: string | undefined,
): StoredEntryKey | undefined {
  const { server, identity } = connection.upstream;
  if (connection.hasState || server.endpoint.type === 'in-process') return undefined;
  if (dependsOnRoots(connection) && roots === undefined) return undefined;
  return {
    ...entryKey(connection, call),
    // An entry holds prefixed URIs, and has the lifetime that its rule gave it.
    server: JSON.stringify([identity, server.prefix, server.cache]),
    // The caller may have another login by the time of the answer.
    credential: connection.audience.key.credential,
    roots: roots ?? '',
  };
}

let latest: { era: Era; capabilities: JsonObject; text: string } | undefined;

function described(era: Era, named: Client | undefined, declaring: Client): string {
  // A session's capabilities are the same object for each request, so that a hit seldom has to encode them.
  if (latest?.capabilities !== declaring.capabilities || latest.era !== era) {
    const text = canonical(declaredCapabilities(era, declaring));
    latest = {
      era,
      capabilities: declaring.capabilities,
      text: era + (text.length > MAX_NAME_LENGTH ? digest(text) : text),
    };
  }
  const name = asString(named?.info?.name);
  return name === undefined ? latest.text : latest.text + JSON.stringify(name);
}
