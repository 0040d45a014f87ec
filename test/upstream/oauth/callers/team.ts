import { expect } from 'vitest';
import { useBrowser } from '../../../dashboard/browser.js';
import { type ClientOptions, connect, startHttpProxy, tempDir, type TestClient } from '../../../support/index.js';
import { startProtected, startProvider } from '../provider.js';

export const STATE_SECRET = 'a secret that all replicas know';
export const tokenOf = (caller: string) => `token-of-${caller.replace(/\W/g, '')}`;
export const bearer = (caller: string) => ({ authorization: `Bearer ${tokenOf(caller)}` });
export const as = (caller: string, proxy: { url: string }, options?: ClientOptions) =>
  connect(proxy, { ...options, headers: bearer(caller) });

/** An issuer, a server that answers with the account's name, and a way to start replicas in front of it. */
export async function startTeam({ redis = '', era = 'legacy' as 'legacy' | 'modern', callers = ['ann', 'bob'] } = {}) {
  const provider = await startProvider();
  const docs = await startProtected(provider, era);
  const config = {
    mcpServers: { docs: { url: docs.url, oauth: { perCaller: true }, cache: [{ match: '*', ttl: '1h' }] } },
    clients: {
      ...Object.fromEntries(callers.map((name) => [name, { token: tokenOf(name) }])),
      root: { token: tokenOf('root'), admin: true },
    },
    stateSecret: STATE_SECRET,
    cache: { redis },
  };
  const home = tempDir();
  // With Redis, replicas have nothing else in common.
  const env = () => ({ MCP_FEDERATE_HOME: redis ? tempDir() : home });
  return { provider, docs, config, home, env, replica: () => startHttpProxy(config, { env: env() }) };
}

export type Team = Awaited<ReturnType<typeof startTeam>>;

export const accountOf = async (client: TestClient) => (await client.call('docs__whoami')).content[0].text;
export const enter = (client: TestClient, code: string) => client.call('log_in_to_docs', { code });

export async function linkFor(client: TestClient): Promise<string> {
  const error = await client.call('docs__whoami').then(
    () => expect.unreachable('The caller is logged in'),
    (thrown) => thrown,
  );
  return /http\S+/.exec(error.message)![0];
}

export function usePeople() {
  const open = useBrowser(async () => {});
  /** Opens a link in a browser of its own, and logs in there as `account`. Resolves to the code. */
  async function visit({ provider }: Team, link: string, account: string) {
    const { page, faults } = await open(link, { url: link });
    provider.user = account;
    await page.getByRole('link', { name: /^Continue as/ }).click();
    const code = await page.locator('code').innerText();
    expect(faults.filter((fault) => !fault.startsWith(provider.url))).toEqual([]);
    return { code, page };
  }
  async function logIn(team: Team, client: TestClient, account: string) {
    const { code, page } = await visit(team, await linkFor(client), account);
    await page.close();
    expect((await enter(client, code)).isError).toBeUndefined();
  }
  return { open, visit, logIn };
}
