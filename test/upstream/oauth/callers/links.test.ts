import { decodeJwt } from 'jose';
import { describe, expect, it } from 'vitest';
import { ERAS, startHttpProxy, type TestClient, writeConfig } from '../../../support/index.js';
import { accountOf, as, enter, linkFor, startTeam, usePeople } from './team.js';

const { open, visit } = usePeople();
const DEAD = 'This link does not work';
const titleOf = async (link: string) => (await open(link, { url: link })).page.title();
const expectNoLogin = (client: TestClient) => expect(accountOf(client)).rejects.toThrow('needs your own login');

async function start(callers?: string[]) {
  const team = await startTeam({ callers });
  const proxy = await team.replica();
  return { team, proxy, ann: await as(callers?.[0] ?? 'ann', proxy) };
}

describe('a link', { timeout: 60_000 }, () => {
  it('attaches nothing when someone else opens it', async () => {
    const { team, proxy, ann } = await start();
    const bob = await as('bob', proxy);
    const { code } = await visit(team, await linkFor(ann), 'bob@docs');
    await expectNoLogin(ann);
    expect(await enter(ann, '0000-0000-0000')).toMatchObject({ isError: true });
    expect(await enter(bob, code)).toMatchObject({ isError: true });
    await expectNoLogin(ann);
    await expectNoLogin(bob);
    expect(team.docs.tokens.size).toBe(0);
  });

  it('cannot be passed on at a later step', async () => {
    const { team, ann } = await start();
    const link = await linkFor(ann);
    const { page } = await open(link, { url: link });
    const onward = new URL((await page.getByRole('link').getAttribute('href'))!, link).href;
    expect(await titleOf(onward)).toBe(DEAD);
    const issuersPage = (await page.request.get(onward, { maxRedirects: 0 })).headers().location!;
    expect(issuersPage).toContain(team.provider.url);
    expect(await titleOf(issuersPage)).toBe(DEAD);
    expect(team.provider.grants).toEqual([]);
    await expectNoLogin(ann);
  });

  it('works once, and not when it is altered', async () => {
    const { team, ann } = await start();
    const link = await linkFor(ann);
    const flipped = (at: number) => link.slice(0, at) + (link[at] === '0' ? '1' : '0') + link.slice(at + 1);
    const altered = [flipped(link.length - 1), flipped(link.indexOf('=') + 1), link.slice(0, -1), `${link}/../..`];
    for (const each of altered) expect((await fetch(each)).status).toBe(400);
    const { code, page } = await visit(team, link, 'ann@docs');
    expect(await titleOf(link)).toBe(DEAD);
    await page.reload();
    expect(await page.title()).toBe(DEAD);
    expect((await enter(ann, ` ${code.toLowerCase()} `)).isError).toBeUndefined();
    expect(await enter(ann, code)).toMatchObject({ isError: true });
    expect(team.provider.grants).toEqual(['authorization_code']);
  });

  it('expires after ten minutes, and so does its code', async () => {
    const { team, proxy, ann } = await start();
    const clock =
      'const now = Date.now; Date.now = () => now() + 601e3; globalThis.Date = new Proxy(Date, { construct: (D, a) => new D(...(a.length ? a : [D.now()])) })';
    const NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent(clock)}`;
    const later = await startHttpProxy(team.config, { env: { ...team.env(), NODE_OPTIONS } });
    const link = await linkFor(ann);
    expect(await titleOf(link.replace(new URL(proxy.url).host, new URL(later.url).host))).toBe(DEAD);
    const { code } = await visit(team, link, 'ann@docs');
    expect(await enter(await as('ann', later), code)).toMatchObject({ isError: true });
    await expectNoLogin(ann);
  });

  it('shows names as text, under the content policy', async () => {
    const name = '<img src=x onerror="alert(1)">';
    const { proxy } = await start([name]);
    const link = await linkFor(await as(name, proxy, { name: '<b>editor</b>' }));
    expect((await fetch(link)).headers.get('content-security-policy')).toContain("frame-ancestors 'none'");
    const { page, faults } = await open(link, { url: link });
    expect(await page.locator('main').innerText()).toMatch(/This lets <img src=x[^]*<b>editor<\/b>[^]*docs/);
    expect(await page.locator('img, b').count()).toBe(0);
    expect(faults).toEqual([]);
  });

  it('asks for consent each time under one client id, and sets a __Host- cookie behind HTTPS', async () => {
    const { team, proxy } = await start();
    const registered = await fetch(`${team.provider.url}/reg`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({
        redirect_uris: [new URL('/login/callback', proxy.url)],
        grant_types: ['authorization_code', 'refresh_token'],
      }),
    });
    const { client_id: clientId, client_secret: clientSecret } = (await registered.json()) as any;
    const docs = { url: team.docs.url, oauth: { perCaller: true, clientId, clientSecret } };
    const [ann, bob] = [await as('ann', proxy), await as('bob', proxy)];
    writeConfig({ ...team.config, mcpServers: { docs } }, proxy.configPath);
    await expect.poll(() => ann.notified('notifications/tools/list_changed'), { timeout: 10_000 }).not.toEqual([]);
    const { code, page } = await visit(team, await linkFor(ann), 'ann@docs');
    await enter(ann, code);
    expect(await accountOf(ann)).toBe('ann@docs');
    expect(decodeJwt([...team.docs.tokens][0]!).client_id).toBe(clientId);

    const link = await linkFor(bob);
    await page.goto(link);
    expect(await page.locator('main').innerText()).toContain('If you are not bob');
    const { headers } = await fetch(link, { headers: { 'x-forwarded-proto': 'https' } });
    expect(headers.get('set-cookie')).toMatch(/^__Host-.*; HttpOnly; SameSite=Lax; Secure$/);
  });

  it.each(ERAS)('is a URL elicitation for a %s client, and the same request then works', async (era) => {
    const { team, proxy } = await start();
    let code = '';
    const elicit = async ({ mode, url }: any) => {
      if (mode !== 'url') return { action: 'accept', content: { code } };
      ({ code } = await visit(team, url, 'ann@docs'));
      return { action: 'accept' };
    };
    const capabilities = { elicitation: { form: {}, url: {} } };
    const ann = await as('ann', proxy, { era, capabilities, handlers: { 'elicitation/create': elicit } });
    const request = () => ann.sdk.callTool({ name: 'docs__whoami', arguments: {} });
    // A modern client follows the link within the request. A legacy one repeats the request afterwards.
    const codes: number[] = [];
    const result = await request().catch(async (error: any) => {
      codes.push(error.code);
      await elicit(error.data.elicitations[0]);
      return request();
    });
    expect(codes).toEqual(era === 'legacy' ? [-32042] : []);
    expect(result.content[0].text).toBe('ann@docs');
    expect(JSON.stringify(team.docs.upstream.requests('tools/call'))).not.toContain(code);
  });
});
