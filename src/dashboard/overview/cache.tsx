import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { gainText, remarks, ruleText } from '../../admin/advice-text.js';
import type { Status, UpstreamStatus } from '../../admin/status.js';
import type { BypassReason } from '../../cache/policy.js';
import { api } from '../api.js';
import { CopyButton } from '../buttons.js';
import { count, duration, size } from '../format.js';
import { useQuery } from '../query.js';
import { sum } from '../samples.js';
import { Facts } from './facts.js';
import { Purge } from './purge.js';

const RULES_SHOWN = 5;
/** Counting the entries on disk opens each of their files. */
const RECOUNT_MS = 5000;

const REASONS: Record<BypassReason, string> = {
  'no-promise': 'No rule, and no lifetime from the upstream',
  rule: 'A rule forbids it',
  'upstream-ttl': 'The upstream forbids it',
  'needed-input': 'The read needed input',
  error: 'The read failed',
  'too-large': 'Too large',
  'redis-unreachable': 'Redis was unreachable',
  'store-unusable': 'The local store was unusable',
  'write-in-progress': 'A writing tool was running',
  'invalidated-in-flight': 'It changed during the read',
  'subscription-pending': 'Its subscription was not in place yet',
  'file-just-changed': 'A file that it names had just changed',
  'files-unchecked': 'The files that it names could not be checked',
};

export function Cache({ status: { cache, upstreams, uptimeMs, configFile } }: { status: Status }): VNode {
  const [purges, setPurges] = useState(0);
  const stored = useQuery(api.stored, [Math.floor(uptimeMs / RECOUNT_MS), purges]).value?.entries;
  const total = (of: (counters: UpstreamStatus['cache']) => number): number => sum(upstreams, (one) => of(one.cache));
  const facts = {
    'Entries in memory': count(total(({ entries }) => entries)),
    ...(stored !== undefined && { 'Copies on disk': count(stored) }),
    'Time saved': duration(total(({ savedMs }) => savedMs)),
    Evicted: count(total(({ evictions }) => evictions)),
    Invalidated: count(total(({ invalidations }) => invalidations)),
  };
  const refusals = Object.entries(REASONS)
    .map(([reason, text]) => ({ text, reads: total(({ notCached }) => notCached[reason as BypassReason]) }))
    .filter(({ reads }) => reads > 0);
  return (
    <section class="card stack" aria-label="Cache">
      <header>
        <h2>Cache</h2>
        <span class="quiet">
          {size(cache.bytes)} of {size(cache.maxSize)}
        </span>
      </header>
      <progress aria-label="Cache memory in use" value={cache.bytes} max={cache.maxSize} />
      {cache.redisUp === false && <p class="problem">Redis is unreachable, so reads bypass the cache.</p>}
      <Facts facts={facts} />
      {refusals.length > 0 && (
        <div>
          <h3>Why reads were not cached</h3>
          {refusals.map(({ text, reads }) => (
            <p class="spread" key={text}>
              {text} <span class="number">{count(reads)}</span>
            </p>
          ))}
        </div>
      )}
      <Suggestions upstreams={upstreams} configFile={configFile} />
      <Purge upstreams={upstreams} shared={cache.redisUp !== undefined} done={() => setPurges(purges + 1)} />
    </section>
  );
}

function Suggestions({ upstreams, configFile }: Pick<Status, 'upstreams' | 'configFile'>): VNode {
  const rules = upstreams.flatMap(({ name, advice }) =>
    (advice?.rules ?? []).slice(0, RULES_SHOWN).map((one) => ({ name, one, text: ruleText(one.rule) })),
  );
  const obstacles = upstreams.flatMap(({ name, advice }) =>
    (advice ? remarks(advice, duration) : []).map((text) => ({ name, text })),
  );
  return (
    <>
      <div>
        <h3>Suggested rules</h3>
        {rules.length === 0 && (
          <p class="quiet">None. One appears when a slow read or read-only call keeps repeating unchanged.</p>
        )}
        {rules.map(({ name, one, text }) => (
          <div class="suggestion" key={name + text}>
            <p>
              Add to the <code>cache</code> list of <strong>{name}</strong>. {gainText(one, duration)}.
            </p>
            <div class="spread">
              <pre>{text}</pre>
              <CopyButton text={text} what="the rule" />
            </div>
          </div>
        ))}
        {rules.length > 0 && (
          <p class="suggestion quiet">
            Where <code>cache</code> is one rule, make it a list: <code>[ that rule, this one ]</code>.
            {configFile && (
              <>
                {' '}
                Or have it done: <code class="command">mcp-federate tune --write --config {quoted(configFile)}</code>
              </>
            )}
          </p>
        )}
      </div>
      {obstacles.length > 0 && (
        <div>
          <h3>What keeps calls from being hits</h3>
          {obstacles.map(({ name, text }) => (
            <p class="suggestion" key={name + text}>
              <strong>{name}</strong>: {text}
            </p>
          ))}
        </div>
      )}
    </>
  );
}

const quoted = (path: string): string => (/^[\w@%+=:,./-]+$/.test(path) ? path : `'${path.replaceAll("'", `'\\''`)}'`);
