// The client of the suite's authorization scenarios: the built command, and a user who does what its errors say.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const LOGINS = 3;
const url = process.argv.at(-1);
const given = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');
const home = mkdtempSync(join(tmpdir(), 'auth-client-'));
process.on('exit', () => rmSync(home, { recursive: true, force: true }));

const oauth = {
  clientId: given.client_id,
  clientSecret: given.client_secret,
  privateKey: given.private_key_pem,
  clientMetadataUrl: 'https://conformance-test.local/client-metadata.json',
};
if (process.env.MCP_CONFORMANCE_SCENARIO.includes('client-credentials')) oauth.grant = 'client_credentials';
const assertion = given.idp_id_token ?? given.valid_jwt;
if (assertion) {
  writeFileSync(join(home, 'jwt'), assertion);
  Object.assign(oauth, { grant: 'jwt_bearer', assertionFile: 'jwt' });
}
if (given.idp_id_token) oauth.identityProvider = { tokenUrl: given.idp_token_endpoint, clientId: given.idp_client_id };

async function run(...args) {
  writeFileSync(join(home, 'config.json'), JSON.stringify({ mcpServers: { a: { url, oauth } } }));
  const child = spawn(process.execPath, [CLI, ...args], { env: { ...process.env, MCP_FEDERATE_HOME: home } });
  let [output, visit] = [''];
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (data) => {
      output += data;
      const page = /open this page:\n(\S+)\n/.exec(output)?.[1];
      if (page) visit ??= fetch(page).catch(() => child.kill());
    });
  }
  const [code] = await once(child, 'close');
  console.error(output);
  return { ok: code === 0, output };
}

for (let logins = 0; ; logins++) {
  const { ok, output } = await run('call', 'a__test-tool');
  if (ok) break;
  if (logins === LOGINS || !output.includes('mcp-federate login')) process.exit(1);
  oauth.scopes = /Add the scopes (.+?) to "oauth.scopes"/.exec(output)?.[1].split(' ') ?? oauth.scopes;
  if (!(await run('login', 'a', '--no-browser')).ok) process.exit(1);
}
