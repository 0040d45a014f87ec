import { readsIn } from '../admin/reads.js';
import type { Status, UpstreamStatus } from '../admin/status.js';
import { describeTroubles, SERVER_COLUMNS } from './health.js';
import { counted, duration, type OutputOptions, print, size, styled } from './output.js';
import { RemoteProxy } from './proxies/remote.js';
import { type Column, table } from './table.js';

export interface AdminOptions extends OutputOptions {
  url: string;
  token?: string;
}

const figure = (title: string, cell: (upstream: UpstreamStatus) => string | number): Column<UpstreamStatus> => ({
  title,
  kind: 'figure',
  cell: (upstream) => cell(upstream).toLocaleString('en'),
});

const COLUMNS = [
  ...SERVER_COLUMNS,
  figure('RESTARTS', ({ restarts }) => restarts),
  figure('ACTIVE', ({ active, queued }) => (queued > 0 ? `${active}+${queued}` : active)),
  figure('READS', (upstream) => readsIn([upstream]).all),
  figure('HITS', (upstream) => {
    const { spared, all } = readsIn([upstream]);
    return all > 0 ? `${Math.round((100 * spared) / all)}%` : '-';
  }),
  figure('ENTRIES', ({ cache }) => cache.entries),
  figure('SIZE', ({ cache }) => size(cache.bytes)),
  figure('SAVED', ({ cache }) => duration(cache.savedMs)),
];

export async function status(options: AdminOptions): Promise<void> {
  const snapshot = await new RemoteProxy(options.url, options.token).status();
  print(options, snapshot, () => describe(snapshot));
}

function describe({ version, uptimeMs, cache, upstreams }: Status): string[] {
  const advice = upstreams.flatMap(({ name, suggestions }) =>
    suggestions.flatMap(({ rule, rereads, wastedMs }) => [
      styled(undefined, `  ${name}: { "match": ${JSON.stringify(rule.match)}, "ttl": ${JSON.stringify(rule.ttl)} }`),
      styled('dim', `    ${counted(rereads, 'read')} brought nothing new, and took ${duration(wastedMs)}`),
    ]),
  );
  return [
    styled(
      undefined,
      `mcp-federate ${version}, up ${duration(uptimeMs)}, cache ${size(cache.bytes)} of ${size(cache.maxSize)}`,
    ),
    '',
    ...table(upstreams, COLUMNS),
    ...describeTroubles(upstreams),
    ...(advice.length > 0
      ? ['', styled('bold', 'Rules that would pay off in a server\'s "cache" list'), ...advice]
      : []),
  ];
}
