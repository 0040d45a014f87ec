import { logThreshold } from '../../protocol/call.js';
import { Code, invalidParams, RpcError } from '../../protocol/errors.js';
import { asObject, asString, type JsonObject } from '../../protocol/json/json.js';
import { metaWithout } from '../../protocol/meta.js';
import { type Era, eraOf, Meta, MODERN } from '../../protocol/vocabulary.js';
import { ignore } from '../../base/waiting.js';
import { UpstreamFailure } from '../../protocol/failure.js';
import { clientInfo, declaredCapabilities, type Introduction, modernMeta, namedClient } from './introduction.js';
import type { Peer } from './peer.js';
import type { PeerRequestOptions } from './requests.js';

const SDK_BAD_REQUEST = -32000;
/** An error about headers or versions is about our request, not the client's. */
const PROXY_FAULTS: readonly number[] = [Code.headerMismatch, Code.unsupportedVersion];

/** One process or session of a server, after its handshake. Requests go in and results come out the same for both eras. */
export class ServerSession {
  readonly era: Era;
  readonly capabilities: JsonObject;
  readonly instructions: string | undefined;
  /** Whether the server speaks the other era too. Unset if the handshake did not show that. */
  dual: boolean | undefined;

  constructor(
    readonly peer: Peer,
    readonly revision: string,
    handshakeResult: JsonObject,
    private readonly introduction: Introduction,
  ) {
    this.era = eraOf(revision);
    this.capabilities = asObject(handshakeResult.capabilities) ?? {};
    this.instructions = asString(handshakeResult.instructions);
  }

  async request(method: string, params: JsonObject, options: PeerRequestOptions = {}): Promise<JsonObject> {
    const sent =
      this.era === 'modern' ? this.#modernParams(method, params, options) : this.#legacyParams(params, options);
    let result: JsonObject;
    try {
      result = await this.peer.request(method, sent, options);
    } catch (error) {
      if (this.era === 'modern' && this.peer.streamPerRequest && isLegacyRejection(error)) this.#recheckEra(method);
      if (!(error instanceof RpcError) || !PROXY_FAULTS.includes(error.code)) throw error;
      const summary = "it rejected the proxy's request";
      throw this.peer.failure('http', `${summary}: ${error.message}`, { summary, status: 400, refusal: error.code });
    }
    if (result.resultType === 'complete') result.resultType = undefined;
    const meta = asObject(result._meta);
    if (meta && Meta.serverInfo in meta) result._meta = metaWithout(result, Meta.serverInfo);
    return result;
  }

  #modernParams(method: string, params: JsonObject, { call }: PeerRequestOptions): JsonObject {
    const { identity, owner } = this.introduction;
    const info = clientInfo(identity, namedClient(owner, method, call?.client));
    const meta = modernMeta(info, declaredCapabilities('modern', call?.client ?? owner));
    if (call && this.capabilities.logging) meta[Meta.logLevel] = logThreshold(call.client, call.logLevel);
    const own = asObject(params._meta);
    // On Node 20, a literal that begins with a spread and then adds a key gets a new hidden class each time.
    const sent: JsonObject = { task: undefined, ...params, _meta: own ? { ...own, ...meta } : meta };
    if (call?.client.era === 'legacy') sent.task = undefined;
    return sent;
  }

  #legacyParams(params: JsonObject, { call }: PeerRequestOptions): JsonObject {
    // A legacy server issues no `requestState`, and no waiting call took this one. Sending it on would run the tool again.
    if (params.requestState !== undefined) {
      throw invalidParams('This requestState is unknown, expired or already used. Send the request again without it');
    }
    const hasModernParams = call?.client.era === 'modern' && (params.inputResponses ?? params.task) !== undefined;
    return hasModernParams ? { ...params, inputResponses: undefined, task: undefined } : params;
  }

  /** Behind a URL, a server can be replaced without any connection being refused. */
  #recheckEra(refused: string): void {
    if (refused !== 'server/discover') this.request('server/discover', {}).catch(ignore);
    else this.peer.endAfterAnswers(this.peer.failure('lost', `it no longer speaks ${MODERN}`));
  }
}

/** How legacy HTTP servers reject a request that has no session, or names a revision that they do not know. */
function isLegacyRejection(error: unknown): boolean {
  if (error instanceof UpstreamFailure) return error.status === 400;
  return error instanceof RpcError && (error.code === SDK_BAD_REQUEST || error.code === Code.invalidRequest);
}
