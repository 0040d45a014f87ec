import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Health } from '../../admin/health.js';
import type { Status, UpstreamStatus } from '../../admin/status.js';
import { Badge, ConditionBadge } from '../badge.js';
import { count, duration, NONE, percent, plural, size } from '../format.js';
import { errorsIn, hitRatio, requestsIn } from '../samples.js';
import { Details } from './details.js';

const ORDER: Record<Health, number> = { failing: 0, unstable: 1, healthy: 2 };

export function Upstreams({ status }: { status: Status }): VNode {
  return (
    <section id="upstreams" class="card upstreams" aria-label="Upstreams">
      <header>
        <h2>Upstreams</h2>
        <span class="quiet">{plural(status.listeners, 'client')} listening</span>
      </header>
      <table>
        <thead>
          <tr>
            <th>Name</th>
            <th>State</th>
            <th class="wide">Connection</th>
            <th class="wide">Offers</th>
            <th class="number">Requests</th>
            <th class="number">Failed</th>
            <th class="number wide" title="Tool results, reads and prompts sent to clients">
              Sent
            </th>
            <th class="number wide">p95</th>
            <th class="number wide">Hits</th>
          </tr>
        </thead>
        {status.upstreams
          .toSorted((one, other) => ORDER[one.health] - ORDER[other.health])
          .map((upstream) => (
            <Upstream key={upstream.name} upstream={upstream} status={status} />
          ))}
      </table>
      {status.upstreams.length === 0 && <p class="empty">The config has no enabled server.</p>}
    </section>
  );
}

function Upstream({ upstream, status }: { upstream: UpstreamStatus; status: Status }): VNode {
  const { name, health, transport, protocol, problems, recentCrashes } = upstream;
  const [chosen, setChosen] = useState<boolean>();
  const failing = health === 'failing';
  // Closing a row dismisses the present failure, not the next one.
  useEffect(() => setChosen((was) => (failing && !was ? undefined : was)), [failing]);
  const open = chosen ?? failing;
  const series = status.requests.filter((one) => one.upstream === name);
  const errors = errorsIn(series);
  return (
    <tbody>
      <tr>
        <th scope="row">
          <button class="disclosure" aria-expanded={open} onClick={() => setChosen(!open)}>
            {name}
          </button>
        </th>
        <td>
          <ConditionBadge of={upstream} />{' '}
          {recentCrashes > 0 && health === 'healthy' && (
            <Badge tone="warn">{plural(recentCrashes, 'crash', 'crashes')}</Badge>
          )}{' '}
          {problems.length > 0 && !failing && <Badge tone="warn">{plural(problems.length, 'problem')}</Badge>}
        </td>
        <td class="wide quiet">{[transport, protocol].filter(Boolean).join(' · ')}</td>
        <td class="wide">{offers(upstream)}</td>
        <td class="number">{count(requestsIn(series))}</td>
        <td class={`number ${errors > 0 ? 'alarming' : ''}`}>{count(errors)}</td>
        <td class="number wide">{size(upstream.sentBytes)}</td>
        <td class="number wide">{duration(upstream.latency.p95Ms)}</td>
        <td class="number wide">{percent(hitRatio([upstream]))}</td>
      </tr>
      {open && (
        <tr class="details">
          <td colSpan={9}>
            <Details
              upstream={upstream}
              logins={status.logins?.filter(({ server }) => server === name)}
              uptimeMs={status.uptimeMs}
              keepOpen={() => setChosen(true)}
            />
          </td>
        </tr>
      )}
    </tbody>
  );
}

function offers({ counts }: UpstreamStatus): string {
  const kinds = {
    resource: counts.resources,
    template: counts.resourceTemplates,
    tool: counts.tools,
    prompt: counts.prompts,
  };
  const offered = Object.entries(kinds).filter(([, number]) => number > 0);
  return offered.map(([noun, number]) => plural(number, noun)).join(', ') || NONE;
}
