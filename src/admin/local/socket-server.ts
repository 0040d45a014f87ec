import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { requestFields } from '../../downstream/auth/refusal-log.js';
import type { Dispatcher } from '../../federation/pipeline/dispatcher.js';
import { type Caller, OPERATOR } from '../../protocol/caller.js';
import { excerpt, messageOf } from '../../protocol/errors.js';
import { asString } from '../../protocol/json/json.js';
import { pages } from '../pages.js';
import { sendData, sendProblem } from '../respond.js';
import { type Status, statusWithLogins } from '../status.js';
import { PROOF_HEADER } from './records.js';
import { behindSecret, type Serve } from './secret.js';

export interface ProxyStatus extends Status {
  /** The name that the client of a stdio proxy gave. */
  client?: string;
}

/** The admin API on a proxy's socket. Only its user can connect, so it asks for no token. */
export function socketServer(dispatcher: Dispatcher, proof: string): Server {
  const { log, registry } = dispatcher;
  const admin = pages(dispatcher, 'Not found. This address serves the dashboard only');
  const admit = async (request: IncomingMessage): Promise<Caller> => {
    if (dispatcher.config.auth && request.method === 'POST') {
      log.info('audit', { caller: OPERATOR.name, ...requestFields(request), outcome: 'admitted' });
    }
    return OPERATOR;
  };
  const asOperator: Serve = (request, response) => admin(request, response, () => admit(request));
  const serverFor = (serve: Serve): Server =>
    createServer((request, response) => {
      serve(request, response).catch((error: unknown) => {
        if (response.headersSent) response.destroy();
        else sendProblem(response, 500, log.redact(messageOf(error)));
      });
    });
  const openDashboard = async (): Promise<string> => {
    const { secret, serve } = behindSecret(dispatcher, asOperator);
    const server = serverFor(serve).listen(0, '127.0.0.1').unref();
    await once(server, 'listening');
    // A browser sends the fragment to nobody.
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}/#token=${secret}`;
  };

  let dashboard: Promise<string> | undefined;
  return serverFor(async (request, response) => {
    response.setHeader(PROOF_HEADER, proof);
    const route = `${request.method} ${request.url}`;
    if (route === 'GET /proxy') {
      const name = asString(registry.soleClient?.info?.name);
      const answer: ProxyStatus = {
        client: name && excerpt(log.redact(name)),
        ...(await statusWithLogins(dispatcher)),
      };
      sendData(response, 200, answer);
    } else if (route === 'POST /save-observations') {
      await dispatcher.observations.save();
      sendData(response, 200, {});
    } else if (route === 'POST /dashboard') {
      dashboard ??= openDashboard();
      dashboard.catch(() => (dashboard = undefined));
      sendData(response, 200, { url: await dashboard });
    } else await asOperator(request, response);
  });
}
