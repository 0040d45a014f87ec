import {
  connect,
  publishedServer,
  startProcess,
  type ClientOptions,
  type Command,
  type TestClient,
} from '../support/index.js';

export const APPS = { 'io.modelcontextprotocol/ui': { mimeTypes: ['text/html;profile=mcp-app'] } };

/** What the proxy declares on a connection that several clients use, so that both sides declare the same. */
export const CAPABILITIES = { sampling: {}, elicitation: { form: {}, url: {} }, extensions: APPS };

export function repeatable({ args = [], ...command }: Command): Command {
  return { ...command, args: ['--import', new URL('repeatable.mjs', import.meta.url).href, ...args] };
}

// Without --stdio this server listens on every interface.
export const clockApp = repeatable(publishedServer('basic-vanillajs', '--stdio'));

/** These servers are all legacy, so a modern client that reaches one directly falls back to that era. */
export function connectDirectly(server: Command, options: ClientOptions): Promise<TestClient> {
  return connect(startProcess(server), {
    ...options,
    era: 'legacy',
    sdkLine: options.era === 'modern' ? '2.x' : '1.x',
  });
}

/** The documented names, stated here without the proxy's code so that a fault in it shows. */
export function namesUnder(prefix: string) {
  const name = (bare: string) => `${prefix}__${bare}`;
  const uri = (bare: string) => `mcp://${prefix}/${bare}`;
  const renamed = (item: any) => ({ ...item, name: name(item.name) });
  const relocated = (item: any) => ({ ...item, uri: uri(item.uri) });
  const block = (item: any) => {
    if (item.type === 'resource') return { ...item, resource: relocated(item.resource) };
    return item.type === 'resource_link' ? relocated(item) : item;
  };
  const itemsByField: Record<string, (item: any) => unknown> = {
    tools: renamed,
    prompts: renamed,
    resources: relocated,
    resourceTemplates: (item) => ({ ...item, uriTemplate: uri(item.uriTemplate) }),
    contents: relocated,
    content: block,
    messages: (message) => ({ ...message, content: block(message.content) }),
  };
  const target = (params: any) => (params.uri ? relocated(params) : renamed(params));

  return {
    params: (params: any) => (params.ref ? { ...params, ref: target(params.ref) } : target(params)),
    result: (result: object): any =>
      Object.fromEntries(
        Object.entries(result).map(([field, value]) => [
          field,
          field in itemsByField ? value.map(itemsByField[field]) : value,
        ]),
      ),
  };
}

/** Leaves out cache metadata, and what the modern era adds to every result. */
export function withoutEnvelope(result: any): any {
  const { resultType: _type, ttlMs: _ttl, cacheScope: _scope, _meta = {}, ...rest } = result;
  const { 'mcp-federate/cache': _cache, 'io.modelcontextprotocol/serverInfo': _server, ...meta } = _meta;
  return Object.keys(meta).length > 0 ? { ...rest, _meta: meta } : rest;
}
