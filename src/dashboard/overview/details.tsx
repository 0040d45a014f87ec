import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { holderName } from '../../admin/health-text.js';
import type { Status, UpstreamStatus } from '../../admin/status.js';
import { ConditionBadge } from '../badge.js';
import { count, duration, moment, size } from '../format.js';
import { Facts } from './facts.js';
import { ServerLog } from './log.js';
import { Restart } from './restart.js';

interface DetailsProps {
  upstream: UpstreamStatus;
  logins: Status['logins'];
  uptimeMs: number;
  keepOpen: () => void;
}

export function Details({ upstream, logins = [], uptimeMs, keepOpen }: DetailsProps): VNode {
  const { name, prefix, state, health, symptoms, lastError, lastErrorAt, remedy, problems, stderr, startupMs, cache } =
    upstream;
  const [showsLog, setShowsLog] = useState(false);
  const toggleLog = (): void => {
    keepOpen();
    setShowsLog(!showsLog);
  };
  const tone = health === 'failing' ? 'problem' : 'notice';
  const facts = {
    Prefix: prefix ? `mcp://${prefix}/` : 'none',
    'Start-up': duration(startupMs ?? null),
    Median: duration(upstream.latency.medianMs),
    Restarts: count(upstream.restarts),
    'Recent crashes': count(upstream.recentCrashes),
    Connections: count(upstream.connections),
    Running: count(upstream.active),
    Queued: count(upstream.queued),
    Subscriptions: count(upstream.subscriptions),
    Cached: size(cache.bytes),
    'Sent to clients': size(upstream.sentBytes),
  };
  return (
    <div class="stack">
      {symptoms.map((symptom) => (
        <p class={tone}>{symptom}</p>
      ))}
      {lastError && (
        <p class={tone}>
          <strong>Last error{lastErrorAt && `, at ${moment(lastErrorAt)}`}:</strong> {lastError}
          {remedy && `\n${remedy}`}
        </p>
      )}
      {state === 'idle' && <p class="quiet">It is not running, and starts when something needs it.</p>}
      {state === 'hung' && (
        <p class="problem">It has stopped answering. Requests wait until it answers or is restarted.</p>
      )}
      {problems.map((problem) => (
        <p class="notice">{problem}</p>
      ))}
      {stderr.length > 0 && (
        <div>
          <h3>Latest stderr</h3>
          <div class="stderr" tabIndex={0} role="group" aria-label={`stderr of ${name}`}>
            <pre>{stderr.join('\n')}</pre>
          </div>
        </div>
      )}
      <button class="small" aria-expanded={showsLog} onClick={toggleLog}>
        {showsLog ? 'Hide log' : 'Show log'}
      </button>
      {showsLog && <ServerLog server={name} uptimeMs={uptimeMs} />}
      <Facts facts={facts} />
      <Holders upstream={upstream} />
      {logins.length > 0 && (
        <div>
          <h3>Who is logged in</h3>
          <ul class="holders" aria-label={`Logins to ${name}`}>
            {logins.map(({ caller, since }) => (
              <li>
                {caller} <span class="quiet">· since {new Date(since).toLocaleString()}</span>
              </li>
            ))}
          </ul>
        </div>
      )}
      <Restart upstream={upstream} began={keepOpen} />
    </div>
  );
}

/** One connection that no client holds says no more than the row does. */
function Holders({ upstream: { name, holders, connections } }: { upstream: UpstreamStatus }): VNode | null {
  if (holders.length === 1 && holders[0]?.client === undefined) return null;
  return (
    <div>
      <h3>Who holds its connections</h3>
      <ul class="holders" aria-label={`Connections to ${name}`}>
        {holders.map((holder) => (
          <li>
            <ConditionBadge of={holder} /> {holderName(holder)}{' '}
            <span class="quiet">
              · unused for {duration(Math.round(holder.idleMs / 1000) * 1000)}
              {holder.holdsState && ' · has called tools'}
            </span>
          </li>
        ))}
        {connections > holders.length && <li class="quiet">and {count(connections - holders.length)} more</li>}
      </ul>
    </div>
  );
}
