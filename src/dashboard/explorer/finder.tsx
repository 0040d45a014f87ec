import type { VNode } from 'preact';
import type { ExplorerMatch, Matches, Search } from '../../admin/explorer.js';
import type { UpstreamStatus } from '../../admin/status.js';
import type { Address } from '../address.js';
import { Badge } from '../badge.js';
import { count, plural } from '../format.js';
import { TYPING_MS, useQuery } from '../query.js';
import { TextField } from '../text-field.js';
import { forgetPlace, usePlace } from './place.js';

const STEPS: Record<string, number> = { ArrowDown: 1, ArrowUp: -1 };
const NAMES_SHOWN = 3;

interface FinderProps {
  title: 'Resources' | 'Tools';
  placeholder: string;
  address: Address;
  upstreams: UpstreamStatus[];
  search: (wanted: Search, signal: AbortSignal) => Promise<Matches>;
  chosen: string;
  choose: (match: ExplorerMatch) => void;
}

/** Changes when a list may have, as when a server has come up. */
export function listsVersion(upstreams: UpstreamStatus[]): string {
  return JSON.stringify(upstreams.map(({ name, listsVersion, state }) => [name, listsVersion, state === 'up']));
}

export function Finder({ title, placeholder, address, upstreams, search, chosen, choose }: FinderProps): VNode {
  const { params, go } = address;
  const wanted = { query: params.get('q') ?? '', server: params.get('server') ?? '', page: params.get('page') ?? '1' };
  const { query, server, page } = wanted;
  const keyOf = (changes: Partial<Search> = {}): string => JSON.stringify([title, { ...wanted, ...changes }]);
  const key = keyOf();
  const {
    value: matches,
    error,
    pending,
  } = useQuery(
    async (signal) => ({ ...(await search({ ...wanted, query: query.trim() }, signal)), key }),
    [key, listsVersion(upstreams)],
    { delayMs: query ? TYPING_MS : 0, retry: true },
  );
  const entries = matches?.entries ?? [];
  const tabStop = entries.find(({ id }) => id === chosen) ?? entries[0];
  const searching = pending && matches?.key !== key;
  const servers = new Set([...upstreams.map(({ name }) => name), server].filter(Boolean));
  const place = usePlace(matches?.key, chosen);
  const begin = (how: 'push' | 'replace', changes: Partial<Search>): void => {
    const next = { ...wanted, page: '1', ...changes };
    forgetPlace(keyOf(next));
    go(how, { q: next.query, server: next.server, page: next.page === '1' ? '' : next.page });
  };
  const turn = (pages: number): void => begin('push', { page: String(Number(page) + pages) });
  return (
    <section class="card finder" aria-label={title} onKeyDown={moveFocus}>
      <TextField
        label={`Search ${title.toLowerCase()}`}
        placeholder={placeholder}
        value={query}
        changed={(text) => begin('replace', { query: text })}
      />
      <div class="spread">
        <p class={error && !searching ? 'problem' : 'quiet'} role="status">
          {searching
            ? 'Searching…'
            : matches
              ? tally(matches)
              : error && `The search failed, and is tried again: ${error.message}`}
        </p>
        <select
          aria-label="Server"
          value={server}
          onChange={({ currentTarget }) => begin('push', { server: currentTarget.value })}
        >
          <option value="">All servers</option>
          {[...servers].map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      </div>
      <Gaps upstreams={upstreams.filter(({ name }) => !server || name === server)} />
      {/* Another search gets another element, which starts at its top. */}
      <ul key={matches?.key} aria-busy={searching} {...place}>
        {entries.map((entry) => (
          <li key={entry.id}>
            <button
              aria-current={entry.id === chosen}
              tabIndex={entry === tabStop ? 0 : -1}
              onClick={() => choose(entry)}
            >
              <span class="spread">
                <strong>{entry.name}</strong>
                {entry.isTemplate && <Badge tone="info">template</Badge>}
              </span>
              {entry.id === entry.name ? <small>{entry.description}</small> : <code>{entry.id}</code>}
            </button>
          </li>
        ))}
      </ul>
      {matches && matches.total > entries.length && (
        <div class="spread">
          <button class="small" disabled={matches.offset === 0} onClick={() => turn(-1)}>
            Previous
          </button>
          <button class="small" disabled={matches.offset + entries.length >= matches.total} onClick={() => turn(1)}>
            Next
          </button>
        </div>
      )}
    </section>
  );
}

function Gaps({ upstreams }: { upstreams: UpstreamStatus[] }): VNode | null {
  const absent = upstreams.filter(({ state, health }) => state === 'starting' || health === 'failing');
  if (absent.length === 0) return null;
  const named = absent
    .slice(0, NAMES_SHOWN)
    .map(({ name, health }) => `${name} is ${health === 'failing' ? health : 'starting'}`);
  if (absent.length > NAMES_SHOWN) named.push(`and ${count(absent.length - NAMES_SHOWN)} more`);
  return <p class="notice">Matches may be missing: {named.join(', ')}. The list refreshes by itself.</p>;
}

function tally({ total, offset, entries }: Matches): string {
  const all = plural(total, 'match', 'matches');
  if (total === entries.length) return all;
  return entries.length > 0
    ? `${count(offset + 1)}–${count(offset + entries.length)} of ${all}`
    : `${all}, on earlier pages`;
}

/** The arrow keys lead from the search field through the matches, which are one stop for the Tab key. */
function moveFocus(event: KeyboardEvent): void {
  const step = STEPS[event.key];
  const stops = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>('input, li button')];
  const at = stops.indexOf(event.target as HTMLElement);
  if (!step || at === -1) return;
  event.preventDefault();
  stops[at + step]?.focus();
}
