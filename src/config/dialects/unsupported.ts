import type { Dialect } from './dialect.js';

/** Why the proxy cannot run an entry as its client would, if so. `written` has the client's keys, `keys` the proxy's. */
export function whyUnsupported(
  written: Record<string, unknown>,
  { type, command, url, server, disabled }: Record<string, unknown>,
  dialect: Dialect,
): string | undefined {
  if (written.sandboxEnabled) return '"sandboxEnabled" asks for a sandbox, which the proxy does not have';
  const helper = ['headersHelper', 'http_headers_helper'].find((key) => written[key]);
  if (helper) return `"${helper}" gets headers from a program, which the proxy does not run`;
  if (written.authProviderType && written.authProviderType !== 'dynamic_discovery') {
    return '"authProviderType" needs Google credentials, which the proxy does not use';
  }
  if (written.oidc) return '"oidc" needs a token that only Copilot can get';
  if (type === 'ws' || type === 'websocket' || type === 'sdk') return `the proxy has no "${type}" transport`;
  const particular = dialect.unsupported?.(written);
  if (particular || command || url || server) return particular;
  if (written.uses) return '"uses" names a block that only Continue can fetch';
  return disabled || dialect.merges ? 'it only adjusts a server that is defined elsewhere' : undefined;
}
