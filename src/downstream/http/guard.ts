import type { IncomingHttpHeaders } from 'node:http';
import type { Config } from '../../config/types.js';
import { excerpt } from '../../protocol/errors.js';

const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|\[?::1\]?)$/i;

export function isLoopback(host: string): boolean {
  return LOOPBACK.test(host);
}

/** Keeps web pages out: a foreign name in Host is DNS rebinding, and a foreign Origin is another site's script. */
export function guard({ host = '', origin }: IncomingHttpHeaders, { http }: Config): string | undefined {
  const name = host.replace(/:\d*$/, '').toLowerCase();
  if (!isLoopback(name) && !http.allowedHosts.includes(name) && !http.allowedHosts.includes(host.toLowerCase())) {
    return `The host "${excerpt(host)}" is not allowed. Add it to http.allowedHosts`;
  }
  if (origin === undefined || http.allowedOrigins.includes(origin) || isOwnOrigin(origin, host)) return undefined;
  return `The origin "${excerpt(origin)}" is not allowed. Add it to http.allowedOrigins`;
}

/** Another port on this machine is another site. */
function isOwnOrigin(origin: string, host: string): boolean {
  const page = URL.parse(origin);
  const own = page && URL.parse(`${page.protocol}//${host}`);
  if (!page || !own || page.port !== own.port) return false;
  return (
    page.hostname === own.hostname ||
    [page, own].every(({ hostname }) => ['localhost', '127.0.0.1', '[::1]'].includes(hostname))
  );
}
