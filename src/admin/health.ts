// One verdict on a server, from all its connections, for `status`, the metrics and the dashboard.
import { plural } from '../base/format.js';
import type { UpstreamConnection } from '../federation/servers/connection.js';
import type { ConnectionPool } from '../federation/servers/pool.js';
import { callersShare } from '../federation/sharing.js';
import { excerpt } from '../protocol/errors.js';
import { asString } from '../protocol/json/json.js';
import type { Log } from '../telemetry/log.js';
import type { ChannelStatus } from '../upstream/diagnostics.js';
import { type Crash, RECENT_MS, type Run } from '../upstream/reliability.js';
import { isDashboard } from './asker.js';
import { whyMissing } from './missing-program.js';

const MAX_HOLDERS = 50;
const MAX_REASON_LENGTH = 500;
const REPEATED_CRASHES = 2;

/** From the best to the worst. */
export const HEALTHS = ['healthy', 'unstable', 'failing'] as const;
export type Health = (typeof HEALTHS)[number];

/** One connection, and whom it serves. */
export interface Holder {
  /** Unset where all callers share it. */
  caller?: string;
  /** The name that its one client gave. Unset where the caller's clients share it. */
  client?: string;
  state: ChannelStatus['state'];
  health: Health;
  /** Since a client last used it. */
  idleMs: number;
  /** Whether a client has written through it, and would lose what the server keeps for that client. */
  holdsState: boolean;
}

/** The channel's fields are those of the connection that fares worst. */
export interface UpstreamHealth extends ChannelStatus {
  health: Health;
  /** What speaks against the server that `state` and `lastError` do not say, a sentence each. */
  symptoms: string[];
  recentCrashes: number;
  /** The worst first, and only so many. */
  holders: Holder[];
}

interface Examined {
  connection: UpstreamConnection;
  status: ChannelStatus;
  run: Run | undefined;
  health: Health;
}

export function healthOf({ upstream, connections, representative }: ConnectionPool, log: Log): UpstreamHealth {
  const shown = (text: string): string => excerpt(log.redact(text), MAX_REASON_LENGTH);
  const rank = ({ health, connection }: Examined): number =>
    HEALTHS.indexOf(health) * 2 + Number(connection === representative);
  // A caller's own token says nothing about the server.
  const speaksForServer = ({ status }: Examined): boolean => !upstream.callerLogins || status.state !== 'needs-login';
  const all = connections
    .map(examine)
    .filter(speaksForServer)
    .sort((one, other) => rank(other) - rank(one));
  const { status, run, health, connection } = all[0] as Examined;
  const crashes = upstream.incidents.recentCrashes;
  const failing = all.filter((each) => each.health === 'failing').length;
  const awake = all.filter((each) => !each.connection.asleep).length;
  const missing = status.state === 'idle' && whyMissing(upstream.server);
  const symptoms = [
    missing && `It cannot start: ${shown(missing)}`,
    failing > 0 && failing < awake && describeShare(failing, awake, toHolder(all[0] as Examined, shown)),
    run && describeRun(run, shown),
    crashes.length >= REPEATED_CRASHES && describeCrashes(crashes, shown),
  ].filter((symptom) => typeof symptom === 'string');
  return {
    ...status,
    subscriptions: all.reduce((sum, each) => sum + each.status.subscriptions, 0),
    health: missing ? 'failing' : health === 'healthy' && symptoms.length > 0 ? 'unstable' : health,
    symptoms,
    recentCrashes: crashes.length,
    holders: all
      .filter((each) => each.connection === connection || each.connection.audience.owner || !each.connection.asleep)
      .slice(0, MAX_HOLDERS)
      .map((each) => toHolder(each, shown)),
  };
}

function examine(connection: UpstreamConnection): Examined {
  const status = connection.status();
  const { state, lastError } = status;
  const run = state === 'up' ? connection.failureRun : undefined;
  // One that is being restarted after a failure has not recovered yet.
  const serves = state === 'up' || state === 'idle' || (state === 'starting' && lastError === undefined);
  const health = !serves || (run && run.of !== 'errors') ? 'failing' : run ? 'unstable' : 'healthy';
  return { connection, status, run, health };
}

function toHolder({ connection, status, health }: Examined, shown: (text: string) => string): Holder {
  const { upstream, audience, usage, stateHolders } = connection;
  const { owner, caller, key } = audience;
  const name = owner && (isDashboard(owner) ? 'dashboard' : (asString(owner.info?.name) ?? 'unnamed client'));
  return {
    caller: !owner && !key.credential && callersShare(upstream, audience) ? undefined : caller.name,
    client: name && shown(name),
    state: status.state,
    health,
    idleMs: Date.now() - usage.lastAsked,
    holdsState: stateHolders.length > 0,
  };
}

function describeShare(failing: number, awake: number, { caller = 'all callers' }: Holder): string {
  const which = failing === 1 ? 'is failing: that' : 'are failing, such as that';
  return `${failing} of its ${awake} connections ${which} of ${caller}`;
}

function describeRun({ of, length, reason }: Run, shown: (text: string) => string): string {
  const what = of === 'pings' ? 'pings' : 'requests';
  return `The last ${length} ${what} ${of === 'errors' ? 'ended in errors' : 'failed'}: ${shown(reason)}`;
}

function describeCrashes(crashes: Crash[], shown: (text: string) => string): string {
  const { reason } = crashes.at(-1) as Crash;
  return `It crashed ${plural(crashes.length, 'time')} in the last ${RECENT_MS / 60_000} minutes: ${shown(reason)}`;
}
