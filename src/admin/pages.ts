import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Pages } from '../downstream/http/server.js';
import type { Dispatcher } from '../federation/pipeline/dispatcher.js';
import { type Caller, OPERATOR } from '../protocol/caller.js';
import { act, ACTIONS } from './actions.js';
import { globWarnings } from './globs/warnings.js';
import { keepersIn, listLogins } from './logins/listing.js';
import { metrics, METRICS_TYPE } from './metrics.js';
import { countStored } from './purge.js';
import { send, sendData, sendProblem } from './respond.js';
import { serverLog } from './server-log.js';
import { status, statusWithLogins } from './status.js';

/** What the dashboard's page loads, with the media types. These hold no data, so anyone may have them. */
export const ASSETS = {
  'dashboard.js': 'text/javascript; charset=utf-8',
  'dashboard.css': 'text/css; charset=utf-8',
  'icon.svg': 'image/svg+xml',
};

const LOGIN_STEPS = { '/login': 'consent', '/login/start': 'start', '/login/callback': 'callback' } as const;

interface PageRequest {
  request: IncomingMessage;
  response: ServerResponse;
  admit: () => Promise<Caller | undefined>;
}

interface Route {
  methods: string[];
  serve: (asked: PageRequest) => unknown;
}

type ServeAdmin = (asked: PageRequest, caller: Caller) => unknown;

/** Everything served over HTTP beside `/mcp`. */
export function pages(dispatcher: Dispatcher, notFound = 'Not found. The MCP endpoint is /mcp'): Pages {
  const table = routes(dispatcher);
  return async (request, response, admit) => {
    const path = request.url?.split('?', 1)[0] ?? '';
    const route = table.get(path);
    if (!route) return sendProblem(response, 404, notFound);
    const allowed = route.methods.join(', ');
    if (route.methods.includes(request.method ?? '')) await route.serve({ request, response, admit });
    else sendProblem(response.setHeader('allow', allowed), 405, `${path} takes only ${allowed}`);
  };
}

function routes(dispatcher: Dispatcher): Map<string, Route> {
  const table = new Map<string, Route>();
  const get = (path: string, serve: Route['serve']): unknown => table.set(path, { methods: ['GET', 'HEAD'], serve });
  const getAsAdmin = (path: string, serve: ServeAdmin): unknown => get(path, forAdmins(serve));

  get('/healthz', ({ response }) => sendData(response, 200, { ok: true }));
  get('/readyz', ({ response }) => {
    const ready = isReady(dispatcher);
    sendData(response, ready ? 200 : 503, { ready });
  });
  getAsAdmin('/metrics', ({ response }) =>
    send(response, 200, METRICS_TYPE, metrics(status(dispatcher, { withAdvice: false }))),
  );
  getAsAdmin('/api/status', async ({ response }) => sendData(response, 200, await statusWithLogins(dispatcher)));
  getAsAdmin('/api/logins', async ({ response }) =>
    sendData(response, 200, { logins: await listLogins(keepersIn(dispatcher)) }),
  );
  getAsAdmin('/api/globs', ({ response }) => sendData(response, 200, { warnings: globWarnings(dispatcher) }));
  getAsAdmin('/api/stored', async ({ response }) =>
    sendData(response, 200, { entries: await countStored(dispatcher) }),
  );
  getAsAdmin('/api/log', async ({ request, response }, caller) => {
    // The log also has the lines of the operator's other proxies, to which a token for this one gives no right.
    if (caller.id !== OPERATOR.id) {
      return sendProblem(response, 403, 'Only the operator may read it. Run "mcp-federate logs" where the proxy runs');
    }
    const server = new URL(request.url ?? '', 'http://localhost').searchParams.get('server');
    if (!server) return sendProblem(response, 400, 'Name a server: /api/log?server=NAME');
    sendData(response, 200, { lines: await serverLog(dispatcher, server) });
  });
  for (const [name, action] of Object.entries(ACTIONS)) {
    const serve = forAdmins(({ request, response }, caller) => act(action, dispatcher, caller, request, response));
    table.set(`/api/${name}`, { methods: ['POST'], serve });
  }

  for (const [path, step] of Object.entries(LOGIN_STEPS)) {
    const serve: Route['serve'] = async ({ request, response }) =>
      (await import('./logins/pages.js')).serveLoginPage(step, dispatcher, request, response);
    // A HEAD, as a link preview sends, must not use up a link.
    table.set(path, { methods: ['GET'], serve });
  }

  for (const [file, type] of Object.entries(ASSETS)) {
    get(`/${file}`, ({ response }) => sendFile(response, 200, file, type));
  }
  get('/', async ({ request, response, admit }) => {
    if (dispatcher.config.auth && !request.headers.authorization) await sendSignIn(response);
    else if (await admit()) await sendFile(response, 200, 'index.html');
  });
  return table;
}

/** A browser cannot add a token to the address bar's request. It shows the body of the refusal, which sends one. */
export function sendSignIn(response: ServerResponse): Promise<void> {
  return sendFile(response.setHeader('www-authenticate', 'Bearer'), 401, 'index.html');
}

async function sendFile(
  response: ServerResponse,
  code: number,
  file: string,
  type = 'text/html; charset=utf-8',
): Promise<void> {
  send(response, code, type, await readFile(new URL(`../dashboard/${file}`, import.meta.url)));
}

/** Ready once start-up is over and some upstream can serve. One that is down must not take the others out of service. */
function isReady({ registry: { pools }, limits }: Dispatcher): boolean {
  // A replica that is not ready gets no requests, so the probe stands in for one.
  for (const { primary } of pools) if (!primary.asleep) void primary.wake();
  const starting = pools.some(({ primary }) => primary.firstHandshake(limits.startupWait) !== undefined);
  const serving = pools.flatMap((pool) => pool.connections).some(({ running, asleep }) => running || asleep);
  return !starting && (serving || pools.length === 0);
}

/** Even a site in `http.allowedOrigins` is allowed only `/mcp`. */
function forAdmins(serve: ServeAdmin): Route['serve'] {
  return async (asked) => {
    if (fromAnotherSite(asked.request)) {
      return sendProblem(asked.response, 403, 'Another site may not use the admin API');
    }
    const caller = await asked.admit();
    return caller && serve(asked, caller);
  };
}

/** Programs send neither header, and browsers send `Sec-Fetch-Site` only to HTTPS and loopback addresses. */
function fromAnotherSite({ headers: { 'sec-fetch-site': site, origin, host } }: IncomingMessage): boolean {
  if (site) return site !== 'none' && site !== 'same-origin';
  return origin !== undefined && URL.parse(origin)?.host !== host;
}
