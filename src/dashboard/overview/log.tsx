import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { LogLine } from '../../admin/server-log.js';
import { api } from '../api.js';
import { moment } from '../format.js';
import { useQuery } from '../query.js';
import { TextField } from '../text-field.js';

const REFRESH_MS = 2000;
const TONES: Partial<Record<LogLine['level'], string>> = { info: 'info', warn: 'warn', error: 'bad' };

/** A server's stderr and changes of state, in this proxy and in the others of its config, past ones included. */
export function ServerLog({ server, uptimeMs }: { server: string; uptimeMs: number }): VNode {
  const [filter, setFilter] = useState('');
  const [pausedAt, setPausedAt] = useState<number>();
  const paused = pausedAt !== undefined;
  const turn = Math.floor((pausedAt ?? uptimeMs) / REFRESH_MS);
  const { value, error } = useQuery((signal) => api.log(server, signal), [turn]);
  const lines = value?.lines ?? [];
  const shown = lines.filter(({ text }) => text.toLowerCase().includes(filter.trim().toLowerCase()));
  const severalProxies = lines.some(({ pid }) => pid !== lines[0]?.pid);
  if (error) return <p class="notice">The log is not shown: {error.message}</p>;
  return (
    <div class="stack">
      <div class="row">
        <TextField label={`Filter the log of ${server}`} placeholder="Filter" value={filter} changed={setFilter} />
        <button onClick={() => setPausedAt(paused ? undefined : uptimeMs)}>{paused ? 'Resume' : 'Pause'}</button>
      </div>
      <div class="stderr log" tabIndex={0} role="group" aria-label={`Log of ${server}`}>
        <pre>
          {shown.map(({ time, pid, level, text }) => (
            <span class={TONES[level]}>
              <span class="quiet">
                {moment(time)}
                {severalProxies && ` [${pid}]`}
              </span>{' '}
              {`${text}\n`}
            </span>
          ))}
          {value && shown.length === 0 && (lines.length > 0 ? 'No line matches.' : 'Nothing is logged for it.')}
        </pre>
      </div>
    </div>
  );
}
