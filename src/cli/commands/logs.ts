import { setTimeout as sleep } from 'node:timers/promises';
import { homeFolder } from '../../base/home.js';
import { canonicalPath } from '../../base/paths.js';
import { printable } from '../../base/printable.js';
import { likelyMeant } from '../../config/checks/spelling.js';
import { Namesakes } from '../../config/namesakes.js';
import { projectHint } from '../../config/placement.js';
import type { LogEntry } from '../../logs/files.js';
import { type LogQuery, LogReader } from '../../logs/read.js';
import { type OutputOptions, type Style, styled } from '../output.js';

interface LogsOptions extends OutputOptions {
  config?: string;
  lines: number;
  follow?: boolean;
}

const POLL_MS = 200;
const STYLES: Partial<Record<LogEntry['level'], Style>> = { warn: 'yellow', error: 'red' };

export async function logsCommand(server: string | undefined, options: LogsOptions): Promise<void> {
  const query: LogQuery = { config: options.config && canonicalPath(options.config) };
  const reader = new LogReader({ ...query, servers: server === undefined ? undefined : [server] });
  const namesakes = new Namesakes(options.config);
  const elsewhere = (entry: LogEntry): string | undefined => server && namesakes.elsewhere({ ...entry, server });
  const own = (entries: LogEntry[]): LogEntry[] => entries.filter((entry) => !elsewhere(entry));
  const show = (entries: LogEntry[]): void => {
    if (entries.length > 0) console.log(entries.map(options.json ? asJson : asText).join('\n'));
  };
  const all = await reader.next();
  const entries = own(all);
  if (entries.length === 0) console.error(printable(await whyEmpty(server, query, all.map(elsewhere).at(-1))));
  show(entries.slice(Math.max(0, entries.length - options.lines)));
  let isRead = options.follow;
  process.stdout.on('error', () => (isRead = false));
  for (; isRead; await sleep(POLL_MS)) show(own(await reader.next()));
}

const asJson = (entry: LogEntry): string =>
  printable(JSON.stringify({ ...entry, time: new Date(entry.time).toISOString() }));

function asText({ time, pid, level, server, text, fields = {} }: LogEntry): string {
  // The server's output has entries of its own.
  const details = Object.entries(fields).filter(([key]) => key !== 'stderr' && key !== 'state');
  const said = text.startsWith(server ?? '') && level !== 'stderr' ? text : `${server} | ${text}`;
  const message = [said, ...details.map(([key, value]) => `${key}=${JSON.stringify(value)}`)].join(' ');
  // Swedish writes local time as ISO 8601 does.
  const origin = styled('dim', `${new Date(time).toLocaleString('sv')} [${pid}]`);
  return message
    .split('\n')
    .map((line) => `${origin} ${styled(STYLES[level], line.replaceAll('\t', '  '))}`)
    .join('\n');
}

/** `other` is a project that has logged a server of that name. */
async function whyEmpty(server: string | undefined, query: LogQuery, other: string | undefined): Promise<string> {
  if (server === undefined) return `Nothing is logged yet (looked in ${homeFolder()})`;
  if (other !== undefined) return `Nothing is logged for "${server}" here. ${projectHint(other)}`;
  const entries = await new LogReader({ ...query, streams: ['states'] }).next();
  const meant = likelyMeant(server, [...new Set(entries.flatMap((entry) => entry.server ?? []))]);
  const hint = meant === undefined ? 'A server logs nothing before it is first started' : `Did you mean "${meant}"?`;
  return `Nothing is logged for "${server}". ${hint}`;
}
