import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { onCleanup, requireSystem, runCli, tempDir, writeConfig } from '../support/index.js';

it("names the variable for a company's certificate authority, and trusts it then", async () => {
  requireSystem('posix', 'openssl');
  const cwd = tempDir();
  const issue = (name: string, more = '') => {
    const args = `req -x509 -newkey rsa:2048 -nodes -keyout ${name}.key -out ${name}.pem -subj /CN=${name} ${more}`;
    execFileSync('openssl', args.trim().split(' '), { cwd, stdio: 'ignore' });
    return { key: readFileSync(join(cwd, `${name}.key`)), cert: readFileSync(join(cwd, `${name}.pem`)) };
  };
  issue('ca');
  const tls = issue('wiki', '-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1');
  const server = createServer(tls, (_, response) => response.writeHead(404).end());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close().closeAllConnections());
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;
  const config = ['--config', writeConfig({ mcpServers: { wiki: { url } } })];

  expect((await runCli(['check', ...config])).stdout).toContain('set NODE_EXTRA_CA_CERTS');
  const login = ['login', 'wiki', '--no-browser', ...config];
  expect((await runCli(login)).stderr).toContain('set NODE_EXTRA_CA_CERTS');
  const env = { NODE_EXTRA_CA_CERTS: join(cwd, 'ca.pem') };
  expect((await runCli(login, { env })).stderr).toContain('it asks for no login');
});
