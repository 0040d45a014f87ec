import { constants } from 'node:os';
import { globWarnings } from '../../admin/globs/warnings.js';
import { type Status, status } from '../../admin/status.js';
import { loadConfig } from '../../config/load.js';
import type { Config, ServerConfig } from '../../config/types.js';
import { Namespace, splitUri } from '../../federation/names/namespace.js';
import { builtInTools } from '../../federation/features/built-in/built-in.js';
import { Host } from '../../host.js';
import { LogWriter } from '../../logs/writer.js';
import { type Call, detachedCall, type Notify } from '../../protocol/call.js';
import { type Caller, OPERATOR } from '../../protocol/caller.js';
import { Cancelled } from '../../protocol/errors.js';
import type { JsonObject } from '../../protocol/json/json.js';
import { decodeResult } from '../../protocol/results.js';
import { ignore } from '../../base/waiting.js';
import { END_SIGNALS } from '../../base/system/signals.js';
import { Log } from '../../telemetry/log.js';
import { refuseOwnDescendant } from '../ancestry.js';
import type { Proxy, CommandTarget } from './proxy.js';

/** A federation that lives for one command, as the operator. */
export class LocalProxy implements Proxy {
  readonly warnings: readonly string[];
  readonly #host: Host;
  readonly #caller: Caller;
  readonly #calls = new Set<Call>();
  #interrupted = false;

  constructor(file: string, target: CommandTarget, client?: string) {
    const config = loadConfig(file, { client, confineFlaws: target.server !== undefined });
    refuseOwnDescendant(file);
    this.warnings = config.warnings;
    const started = concerned(config, target);
    this.#caller = started === config.servers ? OPERATOR : limitedTo(started);
    const log = new Log(ignore, 'silent', new LogWriter(file));
    this.#host = new Host(forOneCommand(config, started), log, { localStore: true });
    // Servers lead their own process groups, so the terminal's Ctrl-C does not reach them.
    for (const signal of END_SIGNALS) process.on(signal, () => this.#interrupt(128 + constants.signals[signal]));
    // A command about the servers themselves must not go by what was saved.
    this.#host.dispatcher.startForOwnCalls((target.uri ?? target.tool) === undefined ? 'live' : 'lazy');
  }

  async request(method: string, params: JsonObject, notify: Notify = ignore): Promise<JsonObject> {
    const call = { ...detachedCall(method, params, this.#caller), notify };
    this.#calls.add(call);
    try {
      if (this.#interrupted) throw new Cancelled('Interrupted');
      return decodeResult(await call.cancellation.race(Promise.resolve(this.#host.dispatcher.handle(call))));
    } finally {
      this.#calls.delete(call);
    }
  }

  async status(): Promise<Status> {
    return status(this.#host.dispatcher, { withAdvice: false });
  }

  async globWarnings(): Promise<string[]> {
    return globWarnings(this.#host.dispatcher);
  }

  starting(): string[] {
    const { upstreams } = status(this.#host.dispatcher, { withAdvice: false });
    return upstreams.filter(({ state }) => state === 'starting').map(({ name }) => name);
  }

  close(): Promise<void> {
    return this.#host.close();
  }

  /** A second signal does not wait: exiting kills what is left. */
  #interrupt(code: number): void {
    if (this.#interrupted) process.exit(code);
    this.#interrupted = true;
    for (const { cancellation } of this.#calls) cancellation.cancel(new Cancelled('Interrupted'));
    void this.close().then(() => process.exit(code));
  }
}

/** A command has one chance to ask, so it waits out a slow start. It leaves nothing behind to warm or to drain. */
function forOneCommand(config: Config, started: ServerConfig[]): Config {
  // The others stay in the config, since the `writes` of a call may end their entries.
  const servers = config.servers.map((server) => ({
    ...server,
    cache: server.cache.map((rule) => ({ ...rule, warm: false })),
    unused: !started.includes(server),
  }));
  const startupWait = config.limits.startupWait + Math.max(0, ...started.map(({ startupTimeout }) => startupTimeout));
  return { ...config, servers, limits: { ...config.limits, startupWait, firstListWait: startupWait, drain: 0 } };
}

/** Routing would otherwise start the other servers to look for a name that is not listed. */
function limitedTo(servers: ServerConfig[]): Caller {
  const rules = { servers: servers.map(({ name }) => name), allow: {}, deny: {} };
  return { ...OPERATOR, profile: { name: 'command', rules } };
}

/** The servers that routing could choose. A name without a known prefix needs them all, if only to explain itself. */
function concerned(config: Config, { uri, tool, server }: CommandTarget): ServerConfig[] {
  const { servers, toolNameLength } = config;
  if (server !== undefined) return servers.filter(({ name }) => name === server);
  if (uri === undefined && (tool === undefined || builtInTools(config, OPERATOR).some(({ name }) => name === tool))) {
    return servers;
  }
  const prefixed = servers.filter(({ prefix, override }) => {
    if (uri !== undefined) return prefix === splitUri(uri)?.prefix;
    const names = new Namespace(prefix, toolNameLength, override);
    return names.renamedTo('tools', tool ?? '') !== undefined || (prefix && names.begins('tools', tool ?? ''));
  });
  if (prefixed.length > 0) return prefixed;
  const unprefixed = servers.filter(({ prefix }) => !prefix);
  return unprefixed.length > 0 ? unprefixed : servers;
}
