import type { ServerResponse } from 'node:http';

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  // Previews are `data:` images, in which not even an SVG runs scripts or loads anything.
  "img-src 'self' data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // The browser then refuses to parse any string as HTML.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': POLICY.join('; '),
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'x-frame-options': 'DENY',
};

export function send(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.writeHead(status, { ...HEADERS, 'content-type': type, 'content-length': Buffer.byteLength(body) }).end(body);
}

export function sendData(response: ServerResponse, status: number, data: object): void {
  send(response, status, 'application/json', JSON.stringify(data));
}

/** Begins or continues a response of JSON lines. Its status is 200, whatever comes later. */
export function sendLine(response: ServerResponse, data: object): ServerResponse {
  if (!response.headersSent) {
    response.writeHead(200, { ...HEADERS, 'content-type': 'application/x-ndjson', 'x-accel-buffering': 'no' });
  }
  response.write(`${JSON.stringify(data)}\n`);
  return response;
}

export function sendProblem(response: ServerResponse, status: number, error: string): void {
  sendData(response, status, { error });
}
