import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { sendJson } from '../downstream/http/response.js';
import type { Pages } from '../downstream/http/server.js';
import type { Dispatcher } from '../federation/dispatcher.js';
import { purge } from './purge.js';
import { status } from './status.js';

/** Everything served over HTTP beside `/mcp`. */
export function pages(dispatcher: Dispatcher): Pages {
  return async (request: IncomingMessage, response: ServerResponse, admit) => {
    const send = (code: number, body: unknown): void => sendJson(response, code, JSON.stringify(body));
    const route = `${request.method} ${request.url?.split('?', 1)[0]}`;
    if (route === 'GET /healthz') return send(200, { ok: true });
    if (route === 'GET /readyz') return send(isReady(dispatcher) ? 200 : 503, { ready: isReady(dispatcher) });
    if (!(await admit())) return;
    if (route === 'GET /api/status') return send(200, status(dispatcher));
    if (route === 'POST /api/purge') {
      const { glob = '*' } = (await json(request)) as { glob?: string };
      return send(200, { purged: await purge(dispatcher, glob) });
    }
    send(404, { error: 'Not found. The MCP endpoint is /mcp' });
  };
}

/** Ready once start-up is over and some upstream can serve. One that is down must not take the others out of service. */
function isReady({ roster: { members } }: Dispatcher): boolean {
  const primaries = members.map(({ primary }) => primary);
  const starting = primaries.some(
    ({ upstream, startupDeadline }) =>
      upstream.supervisor.starting && !upstream.greeting && Date.now() < startupDeadline,
  );
  const serving = members
    .flatMap(({ branches }) => [...branches.values()])
    .some(({ upstream }) => ['up', 'idle'].includes(upstream.supervisor.state));
  return !starting && (serving || members.length === 0);
}
