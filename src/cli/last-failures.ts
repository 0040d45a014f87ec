// What `status` and the bare command say of failures that no running proxy reports.
import { statSync } from 'node:fs';
import { canonicalPath } from '../base/paths.js';
import { loadConfig } from '../config/load.js';
import { Namesakes } from '../config/namesakes.js';
import { type LastFailure, lastFailures, needsLogin } from '../logs/failures.js';
import { commandFor } from '../upstream/remedy.js';
import { describeOutput, describeParagraph, hasProblem } from './health.js';
import { formatDuration, styled } from './output.js';
import type { Survey } from './proxies/running.js';

export const namesakes = new Namesakes();

/** A server that was removed or switched off is left out, and so is a flaw that was corrected. */
export async function pastFailures(reports: Survey['report'][], config?: string): Promise<LastFailure[]> {
  const isReported = (failure: LastFailure): boolean =>
    reports.some(
      (report) =>
        report.config === failure.config &&
        namesakes.isSameIn(failure, report.folder) &&
        'upstreams' in report &&
        report.upstreams.some((upstream) => upstream.name === failure.server && hasProblem(upstream)),
    );
  const failures = await lastFailures({ config: config && canonicalPath(config) }, namesakes);
  return failures.filter((failure) => !isReported(failure) && stillApplies(failure));
}

function stillApplies({ config, folder, server, flawed }: LastFailure): boolean {
  try {
    return loadConfig(config, { folder, confineFlaws: true }).servers.some(
      ({ name, endpoint }) => name === server && (!flawed || (endpoint.type === 'unusable' && endpoint.flawed)),
    );
  } catch {
    return changedAt(config) !== undefined;
  }
}

const changedAt = (file: string): number | undefined => statSync(file, { throwIfNoEntry: false })?.mtimeMs;
const ago = (time: number): string => `${formatDuration(Math.max(0, Date.now() - time))} ago`;

export function describeFailure(failure: LastFailure): string[] {
  const { server, time, config, folder, cause, stderr, upAt } = failure;
  const heading = `${server} failed ${ago(time)}, in ${folder}`;
  const edited = (changedAt(config) ?? 0) > time ? 'The config has changed since. ' : '';
  const where = namesakes.isSameIn(failure) ? '' : ' in that folder';
  const mend = needsLogin(cause)
    ? where && `Run that${where}`
    : `${edited}To try it again, run${where}: ${commandFor('restart', server, config)}`;
  const next = upAt === undefined ? mend : `It has started since, last ${ago(upAt)}`;
  return [
    ...describeParagraph(upAt === undefined ? 'red' : 'yellow', heading, [cause]),
    ...describeOutput(stderr),
    ...(next ? [styled(undefined, `  ${next}`)] : []),
  ];
}
