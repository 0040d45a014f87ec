// What `mcp-federate` says without a command. It starts no server.
import { existsSync } from 'node:fs';
import { plural } from '../../base/format.js';
import { defaultConfigFile } from '../../base/home.js';
import { getOrAdd } from '../../base/maps.js';
import { canonicalPath } from '../../base/paths.js';
import type { ServerIn } from '../../config/namesakes.js';
import { placements } from '../../config/placement.js';
import { commandFor } from '../../upstream/remedy.js';
import { describeParagraph, describeRejection, describeTroubles, hasProblem } from '../health.js';
import { configIn, describeFailure, namesakes, pastFailures } from '../last-failures.js';
import { styled } from '../output.js';
import { describeProxy, type Survey, survey } from '../proxies/running.js';

const NOT_SET_UP = [
  'mcp-federate is not set up yet.',
  '',
  "  mcp-federate setup     put it in front of your clients' servers; it asks first",
];
const MORE = [
  '',
  '  mcp-federate status    what each running proxy does',
  '  mcp-federate logs      what the proxies and servers have logged',
  '  mcp-federate check     start each server once',
];
const HELP = '  mcp-federate --help    all commands';

export async function summaryCommand(): Promise<void> {
  const reports = (await survey({})).map(({ report }) => report);
  const file = canonicalPath(defaultConfigFile());
  const { servers, flaws } = configIn(file, process.cwd());
  const unusable = servers.flatMap(({ name, endpoint }) =>
    endpoint.type === 'unusable' && endpoint.flawed ? [{ name, reason: endpoint.reason }] : [],
  );
  const isTold = (told: ServerIn): boolean =>
    told.config === file && unusable.some(({ name }) => name === told.server) && namesakes.isSameIn(told);
  const past = (await pastFailures(reports)).filter((failure) => !isTold(failure));
  const problems = [
    ...(flaws.length > 0
      ? [describeParagraph('red', 'The config has a flaw, so no new window gets its servers', flaws)]
      : []),
    ...unusable.map(({ name, reason }) => describeParagraph('red', name, [reason])),
    ...reports.flatMap((report) => problemsOf(report, (server) => isTold({ ...report, server }), flaws.length > 0)),
    ...past.filter(({ upAt }) => upAt === undefined).map(describeFailure),
  ];
  // Windows of one config mostly have the same problem.
  const distinct = [...new Set(problems.map((lines) => lines.join('\n')))];
  const running = reports.length > 0 ? `${plural(reports.length, 'proxy', 'proxies')} running` : 'no proxy running';
  const recovered = past.filter(({ upAt }) => upAt !== undefined).map(({ server }) => server);
  let lines: string[];
  if (distinct.length > 0) {
    process.exitCode = 1;
    lines = [
      styled('red', `${plural(distinct.length, 'problem')}, ${running}.`),
      ...distinct,
      ...describeLimited(file),
      ...MORE,
    ];
  } else if (reports.length === 0 && !existsSync(file)) lines = NOT_SET_UP;
  else {
    const configured = existsSync(file) ? `${plural(servers.length, 'server')} on in this folder, ` : '';
    lines = [
      styled('green', `All is well: ${configured}${running}.`),
      ...(recovered.length > 0
        ? [
            styled(
              undefined,
              `Failed lately, and started since: ${[...new Set(recovered)].join(', ')}. For the cause, run: mcp-federate status`,
            ),
          ]
        : []),
      ...describeLimited(file),
      ...MORE,
    ];
  }
  console.log([...lines, HELP].join('\n'));
}

/** A tool may be missing from a window although nothing fails. */
function describeLimited(file: string): string[] {
  const groups = new Map<string, string[]>();
  for (const { name, isOn, project, forClients } of placements(file)) {
    const off = project === undefined ? 'Switched off' : `Only in ${project}`;
    const limit = isOn ? forClients && `Only for ${forClients.join(', ') || 'no client'}` : off;
    if (limit) getOrAdd(groups, limit, () => []).push(name);
  }
  const lines = [...groups].map(([limit, names]) => styled(undefined, `${limit}: ${[...new Set(names)].join(', ')}`));
  return lines.length > 0 ? ['', ...lines] : [];
}

function problemsOf(report: Survey['report'], isTold: (server: string) => boolean, flawIsTold: boolean): string[][] {
  if ('error' in report) return [describeParagraph('red', describeProxy(report), [report.error])];
  const { upstreams, rejectedReload } = report;
  const settled = upstreams.filter((upstream) => !isTold(upstream.name) && hasProblem(upstream));
  return [
    rejectedReload && !flawIsTold ? describeRejection(rejectedReload.error) : [],
    ...settled.map((upstream) => {
      const { name, state, health } = upstream;
      const retry = `  To try it again, run: ${commandFor('restart', name, report.config)}`;
      const mayHelp = health === 'failing' && state !== 'needs-login';
      return [...describeTroubles([upstream]), ...(mayHelp ? [styled(undefined, retry)] : [])];
    }),
  ].filter((lines) => lines.length > 0);
}
