import type { UpstreamStatus } from '../../admin/status.js';
import { plural } from '../../base/format.js';
import { ALL_KINDS, type CoreKind, KINDS } from '../../federation/catalog/kinds.js';
import { complaints, describeTroubles, isServing, isWell, SERVER_COLUMNS } from '../health.js';
import { describeListSize, listSize, shareColumn } from '../list-size.js';
import { formatDuration, print, styled } from '../output.js';
import { type ProxyOptions, withProxy } from '../proxies/open.js';
import { awaiting } from '../proxies/proxy.js';
import { type Column, figure, table } from '../table.js';

const count = (title: string, kind: CoreKind): Column<UpstreamStatus> =>
  figure(title, (upstream) => (isServing(upstream) ? upstream.counts[kind] : '-'));

const columns = (upstreams: UpstreamStatus[]): Column<UpstreamStatus>[] => [
  ...SERVER_COLUMNS,
  { title: 'ERA', cell: ({ era }) => era ?? '-' },
  figure('START', ({ startupMs }) => (startupMs === undefined ? '-' : formatDuration(startupMs))),
  count('TOOLS', 'tools'),
  shareColumn(upstreams),
  count('PROMPTS', 'prompts'),
  count('RESOURCES', 'resources'),
  count('TEMPLATES', 'resourceTemplates'),
];

export function checkCommand(options: ProxyOptions): Promise<void> {
  return withProxy(options, {}, async (proxy) => {
    // Asking for the lists waits for servers that are starting, and brings out what is wrong with their items.
    const lists = Promise.all(ALL_KINDS.map((kind) => proxy.request(KINDS[kind].method, {})));
    const toolList = listSize((await awaiting(proxy, () => 'Listing', lists))[ALL_KINDS.indexOf('tools')]);
    const { upstreams } = await proxy.status();
    const warnings = [...proxy.warnings, ...(await proxy.globWarnings())];
    const unwell = upstreams.filter((upstream) => !isWell(upstream)).length;
    if (unwell > 0) process.exitCode = 1;
    const servers = plural(upstreams.length, 'server');
    print(options, { ok: unwell === 0, warnings, servers: upstreams.map(reportOf), toolList }, () => [
      ...table(upstreams, columns(upstreams)),
      ...describeTroubles(upstreams),
      ...(warnings.length > 0 ? ['', styled('yellow', 'Config')] : []),
      ...warnings.map((warning) => styled(undefined, `  ${warning}`)),
      ...describeListSize(toolList),
      '',
      unwell === 0
        ? styled(
            'green',
            `${servers} checked, no problems${warnings.length > 0 ? `, ${plural(warnings.length, 'warning')}` : ''}`,
          )
        : styled('red', `${servers} checked, ${unwell} with problems`),
    ]);
  });
}

function reportOf(upstream: UpstreamStatus): object {
  const { name, prefix, transport, state, era, protocol, startupMs, counts, toolBytes, stderr } = upstream;
  const troubles = {
    problems: complaints(upstream),
    remedy: upstream.remedy,
    stderr: isServing(upstream) ? undefined : stderr,
  };
  return {
    name,
    ok: isWell(upstream),
    state,
    prefix,
    transport,
    era,
    protocol,
    startupMs,
    counts,
    toolBytes,
    ...troubles,
  };
}
