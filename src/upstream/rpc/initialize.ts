// The legacy handshake: https://modelcontextprotocol.io/specification/2025-11-25/basic/lifecycle#initialization
import { within } from '../../base/waiting.js';
import { Code, excerpt, RpcError } from '../../protocol/errors.js';
import { UpstreamFailure } from '../../protocol/failure.js';
import { asArray, asObject, asString, type JsonObject } from '../../protocol/json/json.js';
import { LEGACY_REVISIONS, Meta, NEWEST_LEGACY, TOPICS } from '../../protocol/vocabulary.js';
import { ServerSession } from './server-session.js';
import { clientInfo, declaredCapabilities, type Introduction, plainCapabilities } from './introduction.js';
import type { Peer } from './peer.js';

/** How servers that validate a request before they dispatch it turn down a field or a revision. */
const REFUSING_STATUSES: readonly unknown[] = [400, 422, 500];
const UNDECLARED_WAIT_MS = 1000;

export async function initialize(introduction: Introduction, peer: Peer): Promise<ServerSession> {
  peer.revision = undefined;
  const result = await offerUntilAccepted(introduction, peer).catch((error: unknown) => {
    const refused = error instanceof RpcError && !(error instanceof UpstreamFailure);
    throw refused ? new Error(`it refused the handshake: ${excerpt(error.message, 500)}`) : error;
  });
  const revision = asString(result.protocolVersion) ?? '';
  if (!/^\d{4}-\d\d-\d\d$/.test(revision) || revision > NEWEST_LEGACY) {
    throw new Error(`it chose the protocol version "${excerpt(revision)}", which the proxy does not speak`);
  }
  peer.revision = revision;
  await new Promise<void>((delivered) => peer.notify('notifications/initialized', undefined, delivered));
  await peer.listen();
  const declared = asObject(result.capabilities) ?? {};
  const capabilities = TOPICS.some((topic) => declared[topic]) ? declared : { ...declared, ...(await listed(peer)) };
  return new ServerSession(peer, revision, { ...result, capabilities }, introduction);
}

/**
 * A server should ignore fields that it does not know, and answer an unknown revision with its own. One that refuses
 * instead is offered what ever older clients send. Its first refusal is the one reported.
 */
async function offerUntilAccepted({ identity, owner }: Introduction, peer: Peer): Promise<JsonObject> {
  const capabilities = declaredCapabilities('legacy', owner);
  const info = clientInfo(identity, owner);
  try {
    return await peer.request('initialize', { protocolVersion: NEWEST_LEGACY, capabilities, clientInfo: info });
  } catch (refusal) {
    for (const protocolVersion of revisionsAfter(refusal)) {
      try {
        return await peer.request('initialize', {
          protocolVersion,
          capabilities: plainCapabilities(capabilities, protocolVersion),
          clientInfo: { name: info.name, version: info.version },
        });
      } catch (error) {
        if (revisionsAfter(error).length === 0) break;
      }
    }
    throw refusal;
  }
}

/** The revisions that are worth offering after `error`. None, if it cannot be about the offer. */
function revisionsAfter(error: unknown): readonly string[] {
  if (error instanceof UpstreamFailure) return REFUSING_STATUSES.includes(error.status) ? LEGACY_REVISIONS : [];
  if (!(error instanceof RpcError) || error.code === Code.methodNotFound) return [];
  const data = asObject(error.data);
  // A proxy has recognised itself, which it could not in a plainer offer.
  if (data?.[Meta.via] !== undefined) return [];
  const supported = asArray(data?.supported);
  return supported.length > 0 ? LEGACY_REVISIONS.filter((revision) => supported.includes(revision)) : LEGACY_REVISIONS;
}

/** The SDKs' clients list whatever a server declares, so one that declares nothing is judged by the lists it answers. */
async function listed(peer: Peer): Promise<JsonObject> {
  // Tools are what such servers have, so a slow list of them counts as one.
  const found: JsonObject = { tools: {} };
  const answers = TOPICS.map(async (topic) => {
    const result = await peer.request(`${topic}/list`, {}).catch(() => undefined);
    found[topic] = result?.[topic] === undefined ? undefined : {};
  });
  await within(UNDECLARED_WAIT_MS, Promise.all(answers));
  return found;
}
