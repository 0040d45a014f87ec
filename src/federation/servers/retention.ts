// Which connections may be closed, and which of them first.
import type { Limits } from '../../config/types.js';
import type { UpstreamConnection } from './connection.js';

/** A client that has lost its stream opens another within this time. */
const RECONNECT_MS = 5000;
/** How many copies of a program wait for clients that may have left without a sign. */
const SPARE_COPIES = 4;

/** The connections that serve a client with an open stream for notifications. */
export type Listened = ReadonlySet<UpstreamConnection>;

/** The connection to close for another: one without state first, then the longest unused. */
export function victimAmong(connections: UpstreamConnection[], listened: Listened): UpstreamConnection | undefined {
  const worth = ({ hasState, abandoned }: UpstreamConnection): number => (abandoned ? 2 : Number(hasState));
  return connections
    .filter((connection) => !announcesAlone(connection, listened))
    .sort((a, b) => worth(a) - worth(b) || a.usage.lastAsked - b.usage.lastAsked)[0];
}

/** Of connections to one server that are not in use, those that are no longer worth keeping. */
export function expiredAmong(unused: UpstreamConnection[], listened: Listened, limits: Limits): UpstreamConnection[] {
  const surplus = unused
    .filter(
      (each) => !each.hasState && !listened.has(each) && each.running && 'command' in each.upstream.server.endpoint,
    )
    .sort((a, b) => a.idleMs - b.idleMs)
    .slice(SPARE_COPIES);
  return unused.filter((connection) => {
    const { abandoned, hasState, idleMs, usage } = connection;
    if (abandoned) return true;
    if (hasState) return idleMs >= limits.connectionIdle && !holdersRemain(connection, listened, limits);
    const unwanted = !listened.has(connection) && (usage.deserted || surplus.includes(connection));
    if (unwanted && idleMs >= RECONNECT_MS) return true;
    return idleMs >= limits.connectionIdle && !announcesAlone(connection, listened);
  });
}

/** A client without a session never says that it has left, and is waited for as long as an idle session would be. */
function holdersRemain(connection: UpstreamConnection, listened: Listened, { sessionIdle }: Limits): boolean {
  const waitedFor = connection.idleMs < sessionIdle || listened.has(connection);
  return connection.stateHolders.some(({ session }) => (session ? session.stream !== 'closed' : waitedFor));
}

/** No other connection can tell a listening client of changes to what its own credentials list. */
function announcesAlone(connection: UpstreamConnection, listened: Listened): boolean {
  return connection.audience.key.credential !== '' && listened.has(connection);
}
