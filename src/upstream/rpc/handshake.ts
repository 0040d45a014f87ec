// Finding out which era and transport an upstream speaks:
// https://modelcontextprotocol.io/specification/2026-07-28/basic/versioning#backward-compatibility-with-initialization-based-versions
import { asArray } from '../../protocol/json/json.js';
import { type Era, MODERN } from '../../protocol/vocabulary.js';
import { ignore, within } from '../../base/waiting.js';
import { ServerSession } from './server-session.js';
import { type FailureKind, UpstreamFailure } from '../../protocol/failure.js';
import { initialize } from './initialize.js';
import { clientInfo, declaredCapabilities, type Introduction, modernMeta } from './introduction.js';
import type { Peer } from './peer.js';

// After this, a server is either slow to start or one that ignores what it does not know.
const PROBE_TIMEOUT_MS = 3000;
/** After this much more, it is taken to ignore the other era's handshake. */
const SLOW_START_MS = 12_000;
const AFTER_PROBE_ERROR_MS = 1000;

interface HandshakeOptions extends Introduction {
  /** Opens a new transport, HTTP+SSE if `sse`, and closes the one before. */
  dial(sse: boolean): Promise<Peer>;
  /** The era to use with a server of both. It may be set while the server starts. Unset, both are tried. */
  wantedEra(): Era | undefined;
  /** Whether the URL may turn out to be HTTP+SSE. */
  mayBeSse: boolean;
}

export async function negotiate(options: HandshakeOptions, era: Era | 'auto'): Promise<ServerSession> {
  const peer = await options.dial(false);
  if (era === 'legacy') return legacyOrSse(options, peer);
  if (era === 'modern') return discover(options, peer);
  return options.wantedEra() === 'legacy' ? legacyFirst(options, peer) : modernFirst(options, peer);
}

async function modernFirst(options: HandshakeOptions, peer: Peer): Promise<ServerSession> {
  const probe = discover(options, peer);
  // A server that prints an error about the probe and then stays silent is stuck, not slow to start.
  const probeError = peer.printed((line) => line.includes('server/discover') && /error|exception/i.test(line));
  const isSlowStarter = async (): Promise<boolean> => {
    // Unlike `initialize`, a ping commits no server to an era, and one that is running answers it.
    const ping = peer.request('ping', { _meta: modernMeta(options.identity, {}) });
    await within(SLOW_START_MS, Promise.race([probe, ping, probeError]));
    return within(0, probe);
  };
  if ((await within(PROBE_TIMEOUT_MS, probe)) || (!peer.streamPerRequest && (await isSlowStarter()))) {
    const outcome = await probe.catch((error: unknown) => ({ error }));
    if (outcome instanceof ServerSession) {
      return options.wantedEra() === 'modern' ? outcome : tryLegacy(options, outcome);
    }
    if (isKind(outcome.error, 'unavailable')) throw outcome.error;
    if (isKind(outcome.error, 'unauthorized')) {
      // Gateways answer a method that they do not know as they do a missing login.
      return onlyEra(initialize(options, peer).catch(() => Promise.reject(outcome.error)));
    }
  }
  // An even slower starter still answers the probe first.
  const answered = Promise.any([probe, initialize(options, peer)]).catch(ignore);
  const stuck = probeError.then(() => within(AFTER_PROBE_ERROR_MS, answered)).then(ignore);
  const first = await Promise.race([answered, stuck]);
  if (first?.era === 'legacy') return onlyEra(first);
  // Either way it needs a clean start: a server of both eras takes the `initialize` as our choice,
  // and some legacy servers do not survive a method that they do not know.
  return first ? negotiate(options, 'modern') : onlyEra(negotiate(options, 'legacy'));
}

/** The probe commits no server to an era, so one start tells both whether it speaks legacy, and serves in it if so. */
async function tryLegacy(options: HandshakeOptions, modern: ServerSession): Promise<ServerSession> {
  const { peer } = modern;
  const attempt = initialize(options, peer).catch(ignore);
  const answered = await within(PROBE_TIMEOUT_MS, attempt);
  const legacy = answered ? await attempt : undefined;
  if (legacy) return Object.assign(legacy, { dual: true });
  // It may yet take the `initialize` as our choice, so a legacy client will have to try again.
  if (!answered) return negotiate(options, 'modern');
  if (peer.endedBy) return onlyEra(negotiate(options, 'modern'));
  peer.revision = MODERN;
  return onlyEra(modern);
}

async function legacyFirst(options: HandshakeOptions, peer: Peer): Promise<ServerSession> {
  const legacy = legacyOrSse(options, peer);
  if (!(await within(PROBE_TIMEOUT_MS + SLOW_START_MS, legacy))) {
    const first = await Promise.any([legacy, discover(options, peer)]).catch(() => legacy);
    return first.era === 'legacy' ? first : onlyEra(negotiate(options, 'modern'));
  }
  return legacy.catch(async (error: unknown) => {
    if (isKind(error, 'unavailable')) throw error;
    const modern = peer.endedBy ? negotiate(options, 'modern') : discover(options, peer);
    if (!peer.endedBy && !(await within(PROBE_TIMEOUT_MS, modern))) throw error;
    return onlyEra(modern.catch(() => Promise.reject(error)));
  });
}

/** The server has turned down the other era. */
async function onlyEra(session: ServerSession | Promise<ServerSession>): Promise<ServerSession> {
  return Object.assign(await session, { dual: false });
}

async function legacyOrSse(options: HandshakeOptions, peer: Peer): Promise<ServerSession> {
  try {
    return await initialize(options, peer);
  } catch (error) {
    const wrongTransport =
      !(error instanceof UpstreamFailure) || (isBareStatus(error) && !error.mayBeRunning && error.status !== 429);
    if (!options.mayBeSse || !wrongTransport) throw error;
    return initialize(options, await options.dial(true)).catch((second: unknown) => {
      // Of the two attempts, one that got more than an HTTP status says more about what is wrong.
      throw isBareStatus(error) && !isBareStatus(second) ? second : error;
    });
  }
}

const isBareStatus = (error: unknown): boolean => error instanceof UpstreamFailure && error.kind === 'http';

function isKind(error: unknown, kind: FailureKind): boolean {
  return error instanceof UpstreamFailure && error.kind === kind;
}

async function discover({ identity, owner }: HandshakeOptions, peer: Peer): Promise<ServerSession> {
  peer.revision = MODERN;
  const result = await peer.request('server/discover', {
    _meta: modernMeta(clientInfo(identity, owner), declaredCapabilities('modern', owner)),
  });
  if (!asArray(result.supportedVersions).includes(MODERN)) throw new Error(`it does not speak ${MODERN}`);
  return new ServerSession(peer, MODERN, result, { identity, owner });
}
