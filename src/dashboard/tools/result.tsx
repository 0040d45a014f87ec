import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { ToolOutcome, ToolProgress } from '../../admin/tools.js';
import { Badge, CacheBadge } from '../badge.js';
import { Preview } from '../explorer/preview.js';
import { Failure } from '../failure.js';
import { clock, duration, figure } from '../format.js';
import type { Trial } from './trials.js';

const MAX_INLINE = 200;

/** A tool's last call: what was sent, and what became of it. */
export function Result({ name, call }: { name: string; call: NonNullable<Trial['call']> }): VNode {
  const { json, at, step } = call;
  const element = useRef<HTMLDivElement>(null);
  useEffect(() => element.current?.scrollIntoView({ block: 'nearest' }), [at, step]);
  return (
    <div class="stack outcome" role="group" aria-label="Result" ref={element}>
      {json.length <= MAX_INLINE ? (
        <code>
          {name} {json}
        </code>
      ) : (
        <details class="sent">
          <summary>
            <code>
              {name} {json.slice(0, MAX_INLINE)}
            </code>
          </summary>
          <pre tabIndex={0}>{json}</pre>
        </details>
      )}
      {call.step === 'running' && <Running at={at} progress={call.progress} />}
      {call.step === 'refused' && <Failure error={call.error} />}
      {call.step === 'unknown' && (
        <p class="notice" role="alert">
          {call.because} It was sent at {clock(at)}, and may still have run.
        </p>
      )}
      {call.step === 'answered' && <Outcome name={name} at={at} outcome={call.outcome} />}
    </div>
  );
}

/** The page is drawn anew with each status, which keeps the seconds going. */
function Running({ at, progress }: { at: number; progress: ToolProgress | undefined }): VNode {
  const { done, total, message } = progress ?? {};
  const share = done !== undefined && (total ? `${figure(done)} of ${figure(total)}` : figure(done));
  const seconds = Math.floor((Date.now() - at) / 1000);
  return (
    <>
      <p class="quiet">{['Calling…', seconds > 0 && `${seconds} s`, share, message].filter(Boolean).join(' · ')}</p>
      {!!total && <progress aria-label="Progress" value={done} max={total} />}
    </>
  );
}

function Outcome({ name, at, outcome }: { name: string; at: number; outcome: ToolOutcome }): VNode {
  const { isError, contents, blanked, cache, ms } = outcome;
  return (
    <>
      <p class="quiet" role="status">
        <Badge tone={isError ? 'bad' : 'good'}>{isError ? 'failed' : 'ok'}</Badge> <CacheBadge status={cache} /> Sent at{' '}
        {clock(at)}, and answered in {duration(ms)}
      </p>
      {blanked && <p class="notice">A secret of the config is blanked out of this result, and of its downloads.</p>}
      {contents.map((content) => (
        <Preview content={content} asked={name} />
      ))}
      {contents.length === 0 && <p class="empty">The result has no content.</p>}
    </>
  );
}
