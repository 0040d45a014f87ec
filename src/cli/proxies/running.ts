// The user's running proxies, reached through their sockets.
import { type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import {
  isOwnSocket,
  isUnattended,
  PROOF_HEADER,
  type ProxyFacts,
  type ProxyRecord,
  registrations,
} from '../../admin/local/records.js';
import type { ProxyStatus } from '../../admin/local/socket-server.js';
import { homeFolder } from '../../base/home.js';
import { canonicalPath } from '../../base/paths.js';
import { messageOf } from '../../protocol/errors.js';

export interface Selection {
  config?: string;
  pid?: number;
}

interface RunningProxy {
  stem: string;
  record: ProxyRecord;
}

export interface Survey {
  proxy: RunningProxy;
  report: ProxyFacts & (ProxyStatus | Unanswered);
}

interface Unanswered {
  error: string;
}

const ANSWER_SECONDS = 5;
/** A server that saves its work, and then takes its whole default `startupTimeout`, still fits. */
export const RESTART_SECONDS = 120;

/** Asks the selected proxies side by side. One that turns out to have ended is left out. */
export async function askAll<T extends object>(
  { config, pid }: Selection,
  path: string,
  body?: object,
): Promise<{ proxy: RunningProxy; answer: T | Unanswered }[]> {
  const file = config && canonicalPath(config);
  const asked = (await registrations()).map(async ({ stem, record }) => {
    if (!record || record.pid !== (pid ?? record.pid) || record.config !== (file ?? record.config)) return [];
    const answer = await ask<T>(record, path, body);
    return answer ? [{ proxy: { stem, record }, answer }] : [];
  });
  return (await Promise.all(asked)).flat();
}

export async function survey(selection: Selection): Promise<Survey[]> {
  return (await askAll<ProxyStatus>(selection, '/proxy')).map(({ proxy, answer }) => {
    const { pid, config, folder, transport, url } = proxy.record;
    return { proxy, report: { pid, config, folder, transport, url, ...answer } };
  });
}

/** Resolves to nothing if the proxy has ended. */
export async function ask<T extends object>(
  { socket, proof }: ProxyRecord,
  path: string,
  body?: object,
  seconds = ANSWER_SECONDS,
): Promise<T | Unanswered | undefined> {
  if (!isOwnSocket(socket)) return undefined;
  const signal = AbortSignal.timeout(seconds * 1000);
  const headers = { 'content-type': 'application/json' };
  try {
    const response = await new Promise<IncomingMessage>((answered, failed) => {
      request({ socketPath: socket, path, method: body ? 'POST' : 'GET', headers, signal, agent: false }, answered)
        .on('error', failed)
        .end(body && JSON.stringify(body));
    });
    if (proof !== undefined && response.headers[PROOF_HEADER] !== proof) return void response.destroy();
    return (await json(response)) as T | Unanswered;
  } catch (error) {
    if (isUnattended(error as NodeJS.ErrnoException) || !isOwnSocket(socket)) return undefined;
    const cause = signal.aborted ? `within ${seconds} s` : `(${messageOf(error)})`;
    return { error: `It did not answer ${cause}. It may be suspended or hung: resume or restart its client` };
  }
}

export function describeProxy(proxy: ProxyFacts & { client?: string }): string {
  const { pid, config, folder, url, client } = proxy;
  return `pid ${pid}: ${url ?? (client ? `stdio for ${client}` : 'stdio')}, config ${config}, in ${folder}`;
}

export function noneRunning({ config, pid }: Selection): string {
  const wanted = [pid && `pid ${pid}`, config && `the config ${config}`].filter(Boolean).join(' and ');
  return wanted
    ? `No proxy of yours is running with ${wanted}. "mcp-federate status" lists those that are`
    : `No proxy of yours is running (looked in ${homeFolder()}). Open a client that starts one`;
}
