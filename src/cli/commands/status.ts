import { conditionOf, holderName } from '../../admin/health-text.js';
import { readsIn } from '../../admin/reads.js';
import type { Status, UpstreamStatus } from '../../admin/status.js';
import { formatSize } from '../../base/format.js';
import { describeAdvice } from '../advice.js';
import { describeLogins } from '../logins-text.js';
import { describeRejection, describeTroubles, isServing, SERVER_COLUMNS } from '../health.js';
import { formatDuration, print, styled } from '../output.js';
import type { ProxyOptions } from '../proxies/open.js';
import { RemoteProxy } from '../proxies/remote.js';
import { describeProxy, noneRunning, type Selection, type Survey, survey } from '../proxies/running.js';
import { type Column, figure, table } from '../table.js';

const RULES_SHOWN = 5;
const SLEEPING = 'A sleeping server is not running, and starts when something needs it.';

const columns = (requests: Status['requests']): Column<UpstreamStatus>[] => [
  ...SERVER_COLUMNS,
  figure('TOOLS', (upstream) => (isServing(upstream) ? upstream.counts.tools : '-')),
  figure('RESTARTS', ({ restarts }) => restarts),
  figure('ACTIVE', ({ active, queued }) => (queued > 0 ? `${active}+${queued}` : active)),
  figure('FAILED', ({ name }) =>
    requests.reduce((sum, { upstream, error }) => sum + (upstream === name ? error : 0), 0),
  ),
  figure('READS', (upstream) => readsIn([upstream]).all),
  figure('HITS', (upstream) => {
    const { spared, all } = readsIn([upstream]);
    return all > 0 ? `${Math.round((100 * spared) / all)}%` : '-';
  }),
  figure('ENTRIES', ({ cache }) => cache.entries),
  figure('SIZE', ({ cache }) => formatSize(cache.bytes)),
  figure('SAVED', ({ cache }) => formatDuration(cache.savedMs)),
];

export async function statusCommand(options: ProxyOptions & Selection): Promise<void> {
  if (options.url === undefined) {
    const proxies = (await survey(options)).map(({ report }) => report);
    const { describeFailure, pastFailures } = await import('../last-failures.js');
    const failures = options.pid === undefined ? await pastFailures(proxies, options.config) : [];
    return print(options, { proxies, failures: failures.length > 0 ? failures : undefined }, () => [
      ...(proxies.length > 0 ? proxies.flatMap(describeRunning).slice(1) : [styled(undefined, noneRunning(options))]),
      ...failures.flatMap(describeFailure),
    ]);
  }
  const snapshot = await new RemoteProxy(options.url, options.token).status();
  print(options, snapshot, () => describe(snapshot));
}

function describeRunning(report: Survey['report']): string[] {
  return [
    '',
    styled('bold', describeProxy(report)),
    ...('error' in report ? [styled('red', report.error)] : describe(report)),
  ];
}

function describe({ version, uptimeMs, cache, upstreams, requests, rejectedReload, logins = [] }: Status): string[] {
  const memory = `${formatSize(cache.bytes)} of ${formatSize(cache.maxSize)}`;
  return [
    styled(undefined, `mcp-federate ${version}, up ${formatDuration(uptimeMs)}, cache ${memory}`),
    ...(rejectedReload ? describeRejection(rejectedReload.error) : []),
    '',
    ...table(upstreams, columns(requests)),
    ...(upstreams.some(({ state }) => state === 'idle') ? [styled('dim', SLEEPING)] : []),
    ...describeHolders(upstreams),
    ...(logins.length > 0 ? ['', ...describeLogins(logins)] : []),
    ...describeTroubles(upstreams),
    ...describeAdvice(upstreams, RULES_SHOWN),
  ];
}

/** Only for servers with several connections. A proxy of an earlier release does not name the holders. */
function describeHolders(upstreams: Partial<UpstreamStatus>[]): string[] {
  const rows = upstreams.flatMap(({ name = '', holders = [] }) =>
    holders.length > 1 ? holders.map((holder) => ({ name, holder })) : [],
  );
  if (rows.length === 0) return [];
  return [
    '',
    ...table(rows, [
      { title: 'SERVER', cell: ({ name }) => name },
      { title: 'CONNECTION OF', cell: ({ holder }) => holderName(holder) },
      { title: 'STATE', cell: ({ holder }) => conditionOf(holder) },
      figure('UNUSED', ({ holder }) => formatDuration(holder.idleMs)),
    ]),
  ];
}
