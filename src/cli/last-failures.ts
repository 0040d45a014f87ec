// What `status` and the bare command say of failures that no running proxy reports.
import { existsSync, statSync } from 'node:fs';
import { whyMissing } from '../admin/missing-program.js';
import type { UpstreamStatus } from '../admin/status.js';
import { defaultConfigFile } from '../base/home.js';
import { getOrAdd } from '../base/maps.js';
import { canonicalPath } from '../base/paths.js';
import { ConfigError } from '../config/errors.js';
import { loadConfig } from '../config/load.js';
import { Namesakes, type ServerIn } from '../config/namesakes.js';
import type { ServerConfig } from '../config/types.js';
import { type LastFailure, lastFailures } from '../logs/failures.js';
import { commandFor } from '../upstream/remedy.js';
import { describeOutput, describeParagraph, hasProblem } from './health.js';
import { formatDuration, styled } from './output.js';
import type { Survey } from './proxies/running.js';

export const namesakes = new Namesakes();

/** Without a `time`, it is one that the server's next start will meet. */
type Failure = Omit<LastFailure, 'time'> & { time?: number };

/** A server that was removed or switched off is left out, and so is a flaw that was corrected. */
export async function pastFailures(reports: Survey['report'][], config?: string): Promise<Failure[]> {
  const isIn = (wanted: ServerIn, { config, folder }: Omit<ServerIn, 'server'>): boolean =>
    config === wanted.config && namesakes.isSameIn(wanted, folder);
  const reported = (wanted: ServerIn): UpstreamStatus[] =>
    reports
      .flatMap((report) => ('upstreams' in report && isIn(wanted, report) ? report.upstreams : []))
      .filter(({ name }) => name === wanted.server);
  const logged = await lastFailures({ config: config && canonicalPath(config) }, namesakes);
  const past = logged.filter((failure) => !reported(failure).some(hasProblem) && stillApplies(failure));
  // A running proxy knows better, since it has its client's PATH.
  const isNew = (found: ServerIn): boolean =>
    reported(found).length === 0 &&
    !past.some((failure) => failure.server === found.server && failure.upAt === undefined && isIn(found, failure));
  return [...comingFailures(canonicalPath(config ?? defaultConfigFile())).filter(isNew), ...past];
}

function comingFailures(config: string): Failure[] {
  const folder = process.cwd();
  return configIn(config, folder).servers.flatMap((server) => {
    const cause = whyMissing(server);
    return cause === undefined ? [] : { server: server.name, config, folder, state: 'failed', cause, stderr: [] };
  });
}

function stillApplies(failure: LastFailure): boolean {
  const { config, folder, server, state } = failure;
  if (namesakes.projectOf(failure) !== undefined && !existsSync(folder)) return false;
  const applies = ({ name, endpoint }: ServerConfig): boolean =>
    name === server && (state !== 'flawed' || (endpoint.type === 'unusable' && !!endpoint.flawed));
  const { servers, flaws } = configIn(config, folder);
  return flaws.length > 0 || servers.some(applies);
}

const loaded = new Map<string, { servers: ServerConfig[]; flaws: readonly string[] }>();

/** Loads a config once for each folder. One that is gone has neither servers nor flaws. */
export function configIn(file: string, folder: string): { servers: ServerConfig[]; flaws: readonly string[] } {
  return getOrAdd(loaded, JSON.stringify([file, folder]), () => {
    try {
      return { servers: existsSync(file) ? loadConfig(file, { folder, confineFlaws: true }).servers : [], flaws: [] };
    } catch (error) {
      if (error instanceof ConfigError) return { servers: [], flaws: error.problems };
      throw error;
    }
  });
}

const changedAt = (file: string): number | undefined => statSync(file, { throwIfNoEntry: false })?.mtimeMs;
const ago = (time: number): string => `${formatDuration(Math.max(0, Date.now() - time))} ago`;

export function describeFailure(failure: Failure): string[] {
  const { server, time, config, folder, state, cause, stderr, upAt } = failure;
  if (time === undefined) return describeParagraph('red', `${server} cannot start`, [cause]);
  const heading = `${server} failed ${ago(time)}, in ${folder}`;
  const edited = (changedAt(config) ?? 0) > time ? 'The config has changed since. ' : '';
  const where = namesakes.isSameIn(failure) ? '' : ' in that folder';
  const mend =
    state === 'needs-login'
      ? where && `Run that${where}`
      : `${edited}To try it again, run${where}: ${commandFor('restart', server, config)}`;
  const next = upAt === undefined ? mend : `It has started since, last ${ago(upAt)}`;
  return [
    ...describeParagraph(upAt === undefined ? 'red' : 'yellow', heading, [cause]),
    ...describeOutput(stderr),
    ...(next ? [styled(undefined, `  ${next}`)] : []),
  ];
}
