import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onCleanup } from '../support/index.js';

export const [SERVER, CLIENT] = [2, 3];

const attributesOf = (list: any[]) => Object.fromEntries(list.map(({ key, value }) => [key, Object.values(value)[0]]));

/** Receives OTLP over HTTP. A `status` of 0 never answers. */
export async function collector(status = 200) {
  const exports: { url?: string; headers: IncomingHttpHeaders; body: Buffer }[] = [];
  const server = createServer(async (request, response) => {
    exports.push({ url: request.url, headers: request.headers, body: await buffer(request) });
    if (status) response.writeHead(status).end();
  });
  onCleanup(() => server.close().closeAllConnections());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    exports,
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' },
    /** Of JSON exports. */
    spans: (): any[] =>
      exports
        .flatMap(({ body }) => JSON.parse(body.toString()).resourceSpans)
        .flatMap(({ resource, scopeSpans }) =>
          scopeSpans
            .flatMap(({ spans }: any) => spans)
            .map((span: any) => ({
              ...span,
              attributes: attributesOf(span.attributes),
              resource: attributesOf(resource.attributes),
            })),
        ),
  };
}
