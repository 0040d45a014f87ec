import { setTimeout as sleep } from 'node:timers/promises';
import type { Status } from '../../admin/status.js';
import type { Notify } from '../../protocol/call.js';
import { asNumber, asObject, asString, type JsonObject } from '../../protocol/json/json.js';
import { EMPTY_ROUND_PAUSE_MS, MAX_ROUNDS, needsInput } from '../../protocol/results.js';
import { withProgress } from '../progress.js';

/** A federation that a command works on: one started for it from a config, or one that is running. */
export interface Proxy {
  /** The warnings about its config. */
  readonly warnings: readonly string[];
  request(method: string, params: JsonObject, notify?: Notify): Promise<JsonObject>;
  status(): Promise<Status>;
  /** The globs in its config that have no effect on what its servers have listed. */
  globWarnings(): Promise<string[]>;
  /** The servers that have not answered yet, where that is known. */
  starting?(): string[];
  close?(): Promise<void>;
}

/** What a command is about, so that other servers need not start. */
export interface CommandTarget {
  uri?: string;
  tool?: string;
  server?: string;
}

/** Shows which servers `work` is waiting for, and otherwise what it is doing. */
export function awaiting<T>(proxy: Proxy, doing: () => string, work: Promise<T>): Promise<T> {
  return withProgress(() => (proxy.starting?.().length ? `Starting ${proxy.starting().join(', ')}` : doing()), work);
}

/** Sends one read or tool call, repeats it while the server asks for another round, and shows its progress. */
export function perform(proxy: Proxy, doing: string, method: string, params: JsonObject): Promise<JsonObject> {
  let progress = '';
  const notify: Notify = (name, notice) => {
    if (name !== 'notifications/progress') return;
    const steps = [notice.progress, notice.total].flatMap((figure) => asNumber(figure) ?? []).join(' of ');
    progress = `: ${steps} ${asString(notice.message) ?? ''}`;
  };
  const rounds = async (): Promise<JsonObject> => {
    let requestState: JsonObject[string];
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const result = await proxy.request(method, { ...params, requestState, _meta: { progressToken: round } }, notify);
      if (!needsInput(result)) return { ...result, ...ENVELOPE };
      if (Object.keys(asObject(result.inputRequests) ?? {}).length > 0) break;
      requestState = result.requestState;
      await sleep(EMPTY_ROUND_PAUSE_MS);
    }
    throw new Error('The server asks for input, which only an MCP client can give');
  };
  return awaiting(proxy, () => doing + progress, rounds());
}

// Left out of results, so that they are the same from a config and over HTTP.
const ENVELOPE = { resultType: undefined, ttlMs: undefined, cacheScope: undefined };
