import type { Config } from '../../config/types.js';
import { type Call, type Client, hasExtension } from '../../protocol/call.js';
import { Code, RpcError } from '../../protocol/errors.js';
import { asObject, type JsonObject } from '../../protocol/json/json.js';
import { extensionOf } from '../../protocol/handshake.js';
import { Extension, Meta, MODERN, PRODUCT } from '../../protocol/vocabulary.js';
import { within } from '../../base/waiting.js';
import type { UpstreamConnection } from '../servers/connection.js';
import type { Registry } from '../servers/registry.js';
import { mergeInstructions } from './instructions.js';

export async function initialize(config: Config, registry: Registry, { client }: Call): Promise<JsonObject> {
  return { protocolVersion: client.revision, serverInfo: PRODUCT, ...(await describe(config, registry, client)) };
}

export async function discover(config: Config, registry: Registry, { client }: Call): Promise<JsonObject> {
  return { ...(await describe(config, registry, client)), supportedVersions: [MODERN] };
}

/** It waits for upstreams that are starting: some clients never ask twice. */
async function describe({ resourceTools }: Config, registry: Registry, client: Client): Promise<JsonObject> {
  if (client.info?.instance === registry.identity.instance) {
    throw new RpcError(
      Code.invalidRequest,
      'This entry is the proxy itself, which makes a loop. Remove it from the config',
      { [Meta.via]: [registry.identity.instance] },
    );
  }
  const started = (): Promise<unknown> =>
    Promise.all(
      registry
        .connectionsFor(client)
        .flatMap((connection) => connection.firstHandshake(registry.limits.startupWait) ?? []),
    );
  // The first handshake may show that a server speaks the client's era too, which takes another connection.
  await within(registry.limits.startupWait, started().then(started));
  const connections = registry.connectionsFor(client);
  return {
    capabilities: capabilities(connections, client),
    instructions: mergeInstructions(connections, resourceTools),
  };
}

function capabilities(connections: UpstreamConnection[], client: Client): JsonObject {
  const handshakes = connections.flatMap(({ handshake }) => handshake ?? []);
  const sameEra = handshakes.filter(({ era }) => era === client.era).map((handshake) => handshake.capabilities);
  const extensions: JsonObject = {};
  const apps = handshakes.find((handshake) => hasExtension(handshake.capabilities, Extension.apps));
  if (apps) extensions[Extension.apps] = asObject(apps.capabilities.extensions)?.[Extension.apps];
  if (client.era === 'modern' && sameEra.some((own) => hasExtension(own, Extension.tasks))) {
    extensions[Extension.tasks] = {};
  }
  const skills = handshakes
    .map((handshake) => extensionOf(handshake, Extension.skills))
    .filter((settings) => !!settings);
  if (skills.length > 0) {
    extensions[Extension.skills] = skills.some(({ directoryRead }) => directoryRead === true)
      ? { directoryRead: true }
      : {};
  }
  if (client.era === 'modern' && handshakes.some((handshake) => extensionOf(handshake, Extension.events))) {
    extensions[Extension.events] = {};
  }
  const tasks = client.era === 'legacy' ? sameEra.flatMap((own) => asObject(own.tasks) ?? []) : [];
  return {
    // Always advertised, since an upstream that has them may arrive later.
    tools: { listChanged: true },
    prompts: { listChanged: true },
    resources: { subscribe: true, listChanged: true },
    completions: {},
    logging: {},
    tasks: tasks.length > 0 ? (Object.assign({}, ...tasks) as JsonObject) : undefined,
    extensions: Object.keys(extensions).length > 0 ? extensions : undefined,
  };
}
