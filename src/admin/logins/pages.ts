// What a caller's browser sees of a login. These pages take no token: the code at their end is what proves the caller.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { redirectUriOf } from '../../federation/features/logins/asking.js';
import type { Dispatcher } from '../../federation/pipeline/dispatcher.js';
import type { CallerLogins } from '../../upstream/oauth/callers/logins.js';
import { type LoginLinks, newNonce } from '../../upstream/oauth/callers/links.js';
import { reasonOf } from '../../upstream/oauth/issuer.js';
import { html, sendPage } from './html.js';

const COOKIE_SECONDS = 600;

interface Visit {
  logins: CallerLogins;
  links: LoginLinks;
  query: URLSearchParams;
  response: ServerResponse;
  redirectUri: string;
  /** The browser's cookie for this server, or nothing. */
  cookie: string;
  /** Gives the browser another, and returns it. */
  renewCookie: () => string;
}

/** Resolves to whether the ticket was good for this server, and the browser has its answer. */
type Step = (visit: Visit) => Promise<boolean>;

const consent: Step = async ({ logins, links, query, response, redirectUri, renewCookie }) => {
  const ticket = query.get('ticket') ?? '';
  const asked = await links.describe(ticket);
  if (!asked) return false;
  const { caller, client, discovered } = asked;
  // Only the browser that was shown this page has the cookie, so nobody can pass on a link that skips it.
  const onward = `login/start?ticket=${ticket}&consent=${renewCookie()}`;
  const body = html`<p>This lets <strong>${caller}</strong> use your account at ${logins.name} through this proxy.</p>
    <dl>
      <dt>Asked for by</dt>
      <dd>${client}</dd>
      <dt>You log in at</dt>
      <dd>${discovered.issuer}</dd>
      <dt>Scopes</dt>
      <dd>${discovered.scope ?? "The issuer's defaults"}</dd>
      <dt>You come back to</dt>
      <dd>${redirectUri}</dd>
    </dl>
    <p>If you are not ${caller}, or somebody sent you this link, close this page.</p>
    <p><a href="${onward}">Continue as ${caller}</a></p>`;
  sendPage(response, 200, `Log in to ${logins.name}`, body);
  return true;
};

const start: Step = async ({ links, query, response, redirectUri, cookie, renewCookie }) => {
  if (!cookie || cookie !== query.get('consent')) return false;
  const page = await links.begin(query.get('ticket') ?? '', renewCookie(), redirectUri);
  if (page) response.writeHead(303, { location: page.href, 'cache-control': 'no-store' }).end();
  return !!page;
};

const callback: Step = async ({ logins, links, query, response, cookie }) => {
  const finished = await links.finish(query, cookie);
  if (!finished) return false;
  const { caller, client, code } = finished;
  const body = html`<p>Enter this code in ${client} when it asks, or tell it to call ${logins.tool} with the code:</p>
    <h2><code>${code}</code></h2>
    <p>
      <strong>Give it to nobody else.</strong> It lets ${caller} use your account. If you are not ${caller}, close this
      page, and nothing is attached.
    </p>`;
  sendPage(response, 200, `One more step for ${logins.name}`, body);
  return true;
};

const STEPS = { consent, start, callback };
export type LoginStep = keyof typeof STEPS;

/** A ticket does not name its server, so each is tried. */
export async function serveLoginPage(
  step: LoginStep,
  { registry, log }: Dispatcher,
  { url = '', headers }: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const query = new URL(url, 'http://localhost').searchParams;
  const again = html`<p>Nothing was attached. Repeat the request in your client to get a new link.</p>`;
  response.setHeader('referrer-policy', 'no-referrer');
  for (const logins of registry.pools.flatMap(({ upstream }) => upstream.callerLogins ?? [])) {
    if (!logins.byLink) continue;
    const redirectUri = redirectUriOf(logins, headers);
    const secure = redirectUri.startsWith('https:');
    const name = `${secure ? '__Host-' : ''}mcp-federate-${logins.tool}`;
    const cookie = new RegExp(`(?:^|; *)${name}=([\\da-f]+)`).exec(headers.cookie ?? '')?.[1] ?? '';
    const renewCookie = (): string => {
      const value = newNonce();
      const attributes = `Path=/; Max-Age=${COOKIE_SECONDS}; HttpOnly; SameSite=Lax${secure ? '; Secure' : ''}`;
      response.setHeader('set-cookie', `${name}=${value}; ${attributes}`);
      return value;
    };
    try {
      const { links } = await logins.stored();
      if (await STEPS[step]({ logins, links, query, response, redirectUri, cookie, renewCookie })) return;
    } catch (error) {
      const reason = log.redact(reasonOf(error));
      log.warn(`${logins.name}: a caller's login failed: ${reason}`);
      return sendPage(
        response,
        502,
        `The login to ${logins.name} failed`,
        html`<p>${reason}</p>
          ${again}`,
      );
    }
  }
  const why = html`<p>It has expired, was used before, is incomplete, or was begun in another browser.</p>`;
  sendPage(response, 400, 'This link does not work', html`${why}${again}`);
}
