import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ConfigError } from '../../config/errors.js';
import type { Dispatcher } from '../../federation/dispatcher.js';
import { type Caller, OPERATOR } from '../../protocol/call.js';
import { messageOf } from '../../protocol/errors.js';
import { within } from '../../protocol/waiting.js';
import type { ModernEndpoint } from '../modern/endpoint.js';
import { guard, isLoopback } from './guard.js';
import { McpRoute } from './mcp-route.js';
import { refuse } from './response.js';

/** Serves every path but `/mcp`. `admit` resolves to the caller, or to nothing once it has refused the request. */
export type Pages = (
  request: IncomingMessage,
  response: ServerResponse,
  admit: () => Promise<Caller | undefined>,
) => Promise<void>;

// Longer than clients and load balancers keep an idle connection, so that they never send on one that we are closing.
const KEEP_ALIVE_MS = 65_000;
const FLUSH_MS = 1000;

/** The HTTP edge: who may connect, and which route serves them. */
export class HttpServer {
  readonly #server: Server;
  readonly #mcp: McpRoute;
  #closed: Promise<unknown> | undefined;

  constructor(
    private readonly dispatcher: Dispatcher,
    modern: ModernEndpoint,
    private readonly pages: Pages,
  ) {
    this.#mcp = new McpRoute(dispatcher, modern);
    // Mcp-Name repeats the URI: up to three bytes a character, and a third more in Base64.
    const maxHeaderSize = 32 * 1024 + 4 * dispatcher.limits.uriLength;
    const options = {
      maxHeaderSize,
      keepAliveTimeout: KEEP_ALIVE_MS,
      keepAlive: true,
      keepAliveInitialDelay: KEEP_ALIVE_MS,
    };
    this.#server = createServer(options, (request, response) => this.#route(request, response));
  }

  /** Resolves to the URL of the MCP endpoint. */
  async listen(port: number, host: string): Promise<string> {
    if (!isLoopback(host)) {
      throw new ConfigError(
        `Listening on ${host} would open every server to the network. Add "clients" or "jwt" to the config`,
      );
    }
    await once(this.#server.listen({ port, host, backlog: 4096 }), 'listening');
    const { port: bound } = this.#server.address() as AddressInfo;
    return `http://${host.includes(':') ? `[${host}]` : host}:${bound}/mcp`;
  }

  /** Takes no new requests. Those under way go on. */
  stopAccepting(): void {
    this.#closed ??= new Promise((resolve) => this.#server.close(resolve));
  }

  async close(): Promise<void> {
    this.stopAccepting();
    this.#mcp.sessions.close();
    const sweeper = setInterval(() => this.#server.closeIdleConnections(), 5);
    await within(FLUSH_MS, this.#closed as Promise<unknown>);
    clearInterval(sweeper);
    this.#server.closeAllConnections();
  }

  #route(request: IncomingMessage, response: ServerResponse): void {
    const refusal = guard(request.headers, this.dispatcher.config);
    if (refusal) return refuse(response, 403, refusal);
    if (this.#closed) return refuse(response.setHeader('connection', 'close'), 503, 'The proxy is shutting down');
    const { url = '' } = request;
    if (url === '/mcp' || /^\/mcp\/?(\?|$)/.test(url)) return this.#mcp.handle(request, response, OPERATOR);
    this.pages(request, response, async () => OPERATOR).catch((error: unknown) => {
      this.dispatcher.log.error(`A page failed: ${messageOf(error)}`);
      if (response.headersSent) response.destroy();
      else refuse(response, 500, 'Internal error');
    });
  }
}
