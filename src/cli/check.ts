import type { UpstreamStatus } from '../admin/status.js';
import { ALL_KINDS, type Kind, KINDS } from '../federation/catalog/kinds.js';
import { complaints, describeTroubles, isServing, isWell, remedy, SERVER_COLUMNS } from './health.js';
import { counted, duration, type OutputOptions, print, styled } from './output.js';
import { awaiting, type ProxyOptions, withProxy } from './proxies/proxy.js';
import { type Column, table } from './table.js';

const count = (title: string, kind: Kind): Column<UpstreamStatus> => ({
  title,
  kind: 'figure',
  cell: (upstream) => (isServing(upstream) ? upstream.counts[kind].toLocaleString('en') : '-'),
});

const COLUMNS: Column<UpstreamStatus>[] = [
  ...SERVER_COLUMNS,
  { title: 'ERA', cell: ({ era }) => era ?? '-' },
  { title: 'START', kind: 'figure', cell: ({ startupMs }) => (startupMs === undefined ? '-' : duration(startupMs)) },
  count('TOOLS', 'tools'),
  count('PROMPTS', 'prompts'),
  count('RESOURCES', 'resources'),
  count('TEMPLATES', 'resourceTemplates'),
];

export function check(options: ProxyOptions & OutputOptions): Promise<void> {
  return withProxy(options, {}, async (proxy) => {
    // Asking for the lists waits for servers that are starting, and brings out what is wrong with their items.
    const lists = Promise.all(ALL_KINDS.map((kind) => proxy.request(KINDS[kind].method, {})));
    await awaiting(proxy, () => 'Listing', lists);
    const { upstreams } = await proxy.status();
    const unwell = upstreams.filter((upstream) => !isWell(upstream)).length;
    if (unwell > 0) process.exitCode = 1;
    const servers = counted(upstreams.length, 'server');
    print(options, { ok: unwell === 0, warnings: proxy.warnings, servers: upstreams.map(findings) }, () => [
      ...table(upstreams, COLUMNS),
      ...describeTroubles(upstreams),
      ...(proxy.warnings.length > 0 ? ['', styled('yellow', 'Config')] : []),
      ...proxy.warnings.map((warning) => styled(undefined, `  ${warning}`)),
      '',
      unwell === 0
        ? styled('green', `${servers} checked, no problems`)
        : styled('red', `${servers} checked, ${unwell} with problems`),
    ]);
  });
}

function findings(upstream: UpstreamStatus): object {
  const { name, prefix, transport, state, era, protocol, startupMs, counts, stderr } = upstream;
  const troubles = {
    problems: complaints(upstream),
    remedy: remedy(upstream),
    stderr: isServing(upstream) ? undefined : stderr,
  };
  return { name, ok: isWell(upstream), state, prefix, transport, era, protocol, startupMs, counts, ...troubles };
}
