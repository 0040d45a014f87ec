import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { runCli, tempDir } from '../../support/index.js';

const url = 'https://a.example/mcp';
const opencode = (oauth: object) => JSON.stringify({ mcp: { a: { type: 'remote', url, oauth } } });
const gemini = (oauth: object) => JSON.stringify({ mcpServers: { a: { httpUrl: url, oauth } } });
const codex = (oauth: string) =>
  `mcp_oauth_callback_port = 4806\n[mcp_servers.a]\nurl = "${url}"\noauth_resource = "api://wanted"\noauth = { ${oauth} }\n`;

it.each<[string, string, object]>([
  ['opencode.json', opencode({ clientId: 'c' }), { redirectUri: 'http://127.0.0.1:19876/mcp/oauth/callback' }],
  [
    'opencode.json',
    opencode({ clientId: 'c', callbackPort: 4806 }),
    { redirectUri: 'http://127.0.0.1/mcp/oauth/callback', callbackPort: 4806 },
  ],
  [
    '.codex/config.toml',
    codex('client_id = "c"'),
    { redirectUri: 'http://127.0.0.1/callback/QsFvO_04dGpl', callbackPort: 4806, resource: 'api://wanted' },
  ],
  [
    '.codex/config.toml',
    codex('client_id = "c", callback_url = "http://127.0.0.1/own"'),
    { redirectUri: 'http://127.0.0.1/own', resource: 'api://wanted' },
  ],
  [
    '.gemini/settings.json',
    gemini({ clientId: 'c', audiences: ['one', 'two'] }),
    { redirectUri: 'http://localhost/oauth/callback', audience: 'one two' },
  ],
])('imports what the client of %s asks its issuer: %s', async (file, text, wanted) => {
  const home = tempDir();
  const [from, to] = [join(home, file), join(home, 'out.json')];
  mkdirSync(dirname(from), { recursive: true });
  writeFileSync(from, text);
  await runCli(['import', from, '-o', to], { env: { HOME: home, USERPROFILE: home } });
  expect(JSON.parse(readFileSync(to, 'utf8')).mcpServers.a.oauth).toEqual({ clientId: 'c', ...wanted });
});
