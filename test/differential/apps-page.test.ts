import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { connect, onCleanup, requireProgram, startHttpProxy, startProcess, tempDir } from '../support/index.js';
import { APPS, clockApp } from './sides.js';

const chromium = requireProgram('chromium');

/** Serves the host's page, and answers what it posts. */
async function serveHost(routes: Record<string, (body: any) => unknown>): Promise<string> {
  const page = readFileSync(new URL('apps-host.html', import.meta.url));
  const server = createServer(async (request, response) => {
    const route = routes[request.url!];
    if (route) response.end(JSON.stringify(await route(await json(request))));
    else response.setHeader('content-type', 'text/html').end(page);
  });
  onCleanup(() => server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
}

function openInBrowser(url: string): void {
  const offline = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'];
  const args = ['--headless', '--disable-gpu', '--no-first-run', `--user-data-dir=${tempDir()}`, ...offline];
  // Chromium refuses to sandbox itself as root.
  if (process.getuid?.() === 0) args.push('--no-sandbox');
  startProcess({ command: chromium, args: [...args, url] });
}

it("runs a published App's page in a browser, where its button calls its server through the proxy", async () => {
  const proxy = await startHttpProxy({ mcpServers: { clock: clockApp } });
  const client = await connect(proxy, { capabilities: { extensions: APPS } });
  const { tools } = await client.request('tools/list');
  const { resourceUri } = tools.find(({ name }: any) => name === 'clock__get-time')._meta.ui;

  const shown: string[] = [];
  const host = await serveHost({
    '/page': () => client.readText(resourceUri),
    '/call': ({ name, arguments: args }) =>
      client.call(name, args).then(
        (result) => ({ result }),
        ({ code, message }) => ({ error: { code, message } }),
      ),
    '/shown': (text) => shown.push(text),
  });
  openInBrowser(host);

  await expect.poll(() => shown, { timeout: 45_000 }).toEqual(['2026-01-01T12:00:00.000Z']);
});
