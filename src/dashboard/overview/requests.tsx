import type { VNode } from 'preact';
import type { RecentRequest, Status } from '../../admin/status.js';
import { Badge, CacheBadge } from '../badge.js';
import { clock, count, duration, moment } from '../format.js';
import { TextField } from '../text-field.js';

type Records = Pick<Status, 'recent' | 'olderFailures'>;

const [FIRST_LINES, LAST_LINES] = [1, 3];

export interface RequestsView {
  filter: string;
  /** Set while it is paused. */
  held?: Records;
}

interface RequestsProps {
  status: Status;
  view: RequestsView;
  changed: (view: RequestsView) => void;
}

export function Requests({ status, view: { filter, held }, changed }: RequestsProps): VNode {
  const { recent, olderFailures } = held ?? status;
  const words = filter.toLowerCase().split(/\s+/);
  const matching = (records: RecentRequest[]): RecentRequest[] => records.filter((one) => matches(one, words));
  const [shown, older] = [matching(recent), matching(olderFailures)];
  const named = [...recent, ...olderFailures].some(({ caller }) => caller !== 'operator');
  const prefixes = new Map(status.upstreams.map(({ name, prefix }) => [name, prefix]));
  const row = (record: RecentRequest): VNode => <Row {...{ record, named }} prefix={prefixes.get(record.upstream)} />;
  return (
    <section class="card requests" aria-label="Recent requests">
      <header>
        <h2>Recent requests</h2>
        <TextField
          label="Filter requests"
          placeholder="Filter"
          value={filter}
          changed={(text) => changed({ filter: text, held })}
        />
        <button onClick={() => changed({ filter, held: held ? undefined : status })}>
          {held ? 'Resume' : 'Pause'}
        </button>
      </header>
      <div class="scroller" tabIndex={0} role="group" aria-label="Requests, newest first">
        <table>
          <thead>
            <tr>
              <th class="wide">Time</th>
              {named && <th class="wide">Caller</th>}
              <th class="wide">Server</th>
              <th class="wide">Method</th>
              <th>Target</th>
              <th>Result</th>
              <th class="number">Took</th>
            </tr>
          </thead>
          <tbody>
            {shown.map(row)}
            {older.length > 0 && (
              <tr class="older">
                <th colSpan={7}>The latest failures from before the last {count(recent.length)} requests</th>
              </tr>
            )}
            {older.map(row)}
          </tbody>
        </table>
        {shown.length + older.length === 0 && (
          <p class="empty">
            {recent.length > 0
              ? `None of the last ${count(recent.length)} requests matches.`
              : 'No client has sent a request yet.'}
          </p>
        )}
      </div>
    </section>
  );
}

function matches(record: RecentRequest, words: string[]): boolean {
  const { caller, method, target, ownName, upstream, cache, outcome, error } = record;
  const result = outcome === 'error' ? 'error failed' : outcome;
  const text = [caller, method, target, ownName, upstream, cache, result, error].join(' ');
  return words.every((word) => text.toLowerCase().includes(word));
}

function Row({ record, named, prefix }: { record: RecentRequest; named: boolean; prefix?: string }): VNode {
  const { at, caller, method, target, ownName, upstream, cache, outcome, error, ms } = record;
  // The server has a column of its own, and a long prefix would push out what tells the requests apart.
  const start = prefix && [`mcp://${prefix}/`, `${prefix}__`].find((text) => target.startsWith(text));
  return (
    <tr>
      <td class="wide quiet" title={moment(at)}>
        {clock(at)}
      </td>
      {named && <td class="wide caller">{caller}</td>}
      <td class="wide server" title={upstream}>
        {upstream}
      </td>
      <td class="wide">{method}</td>
      <td class="target" title={target}>
        {target ? <code>{ownName ?? target.slice(start?.length)}</code> : <span class="narrow">{method}</span>}
        <small class="narrow quiet">{[clock(at), named && caller, upstream].filter(Boolean).join(' · ')}</small>
        {error && <Reason text={error} />}
      </td>
      <td>
        {outcome === 'ok' && cache ? (
          <CacheBadge status={cache} />
        ) : outcome === 'error' ? (
          <Badge tone="bad">failed</Badge>
        ) : (
          <Badge tone="plain">{outcome}</Badge>
        )}
      </td>
      <td class="number">{duration(ms)}</td>
    </tr>
  );
}

/** A traceback names its cause at one end or the other. */
function Reason({ text }: { text: string }): VNode {
  const lines = text.trimEnd().split('\n');
  if (lines.length <= FIRST_LINES + 1 + LAST_LINES) return <p class="reason">{text}</p>;
  return (
    <div class="reason">
      {lines.slice(0, FIRST_LINES).join('\n')}
      <details>
        <summary>More lines</summary>
        {lines.slice(FIRST_LINES, -LAST_LINES).join('\n')}
      </details>
      {lines.slice(-LAST_LINES).join('\n')}
    </div>
  );
}
