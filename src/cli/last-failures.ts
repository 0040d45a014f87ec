// What `status` and the bare command say of failures that no running proxy reports.
import { statSync } from 'node:fs';
import { canonicalPath } from '../base/paths.js';
import { loadConfig } from '../config/load.js';
import { type LastFailure, lastFailures } from '../logs/failures.js';
import { commandFor } from '../upstream/remedy.js';
import { describeOutput, describeParagraph, isWell } from './health.js';
import { formatDuration, styled } from './output.js';
import type { Survey } from './proxies/running.js';

/** A server that was removed or switched off is left out. */
export async function pastFailures(reports: Survey['report'][], config?: string): Promise<LastFailure[]> {
  const isReported = (failure: LastFailure): boolean =>
    reports.some(
      (report) =>
        report.config === failure.config &&
        'upstreams' in report &&
        report.upstreams.some((upstream) => upstream.name === failure.server && !isWell(upstream)),
    );
  const failures = await lastFailures({ config: config && canonicalPath(config) });
  return failures.filter((failure) => !isReported(failure) && isStillOn(failure));
}

function isStillOn({ config, folder, server }: LastFailure): boolean {
  try {
    return loadConfig(config, { folder, confineFlaws: true }).servers.some(({ name }) => name === server);
  } catch {
    return changedAt(config) !== undefined;
  }
}

const changedAt = (file: string): number | undefined => statSync(file, { throwIfNoEntry: false })?.mtimeMs;
const ago = (time: number): string => `${formatDuration(Math.max(0, Date.now() - time))} ago`;

export function describeFailure({ server, time, config, folder, cause, stderr, upAt }: LastFailure): string[] {
  const heading = `${server} failed ${ago(time)}, in ${folder}`;
  const edited = (changedAt(config) ?? 0) > time ? 'The config has changed since. ' : '';
  const next =
    upAt === undefined
      ? `${edited}To try it now: ${commandFor('restart', server, config)}`
      : `It has started since, last ${ago(upAt)}`;
  return [
    ...describeParagraph(upAt === undefined ? 'red' : 'yellow', heading, [cause]),
    ...describeOutput(stderr),
    styled(undefined, `  ${next}`),
  ];
}
