import { conditionOf } from '../../admin/health-text.js';
import type { Restarted } from '../../admin/restart.js';
import { defaultConfigFile } from '../../base/home.js';
import { suggest } from '../../config/checks/validate.js';
import { Namesakes } from '../../config/namesakes.js';
import { otherProjectHint, placements, projectHint } from '../../config/placement.js';
import { ALL_KINDS, KINDS } from '../../federation/catalog/kinds.js';
import { lastFailures } from '../../logs/failures.js';
import { describeOutput } from '../health.js';
import { print, styled } from '../output.js';
import { withProgress } from '../progress.js';
import { type ProxyOptions, withProxy } from '../proxies/open.js';
import { RemoteProxy } from '../proxies/remote.js';
import { ask, describeProxy, noneRunning, RESTART_SECONDS, type Selection, survey } from '../proxies/running.js';
import { endSavedLists } from '../stored.js';
import { UsageError } from '../usage-error.js';

type Outcome = { where: string; pid?: number } & (Restarted | { error: string });

export async function restartCommand(server: string, options: ProxyOptions & Selection): Promise<void> {
  const startedAt = Date.now();
  const namesakes = new Namesakes(options.config);
  const outcomes = await withProgress(() => `Restarting ${server}`, restartEverywhere(server, options, namesakes));
  const failed = outcomes.some((outcome) => !isUp(outcome));
  if (failed) process.exitCode = 1;
  const [failure] = failed && options.url === undefined ? await lastFailures({ servers: [server] }, namesakes) : [];
  const stderr = failure && failure.time >= startedAt ? failure.stderr : [];
  print(options, { server, ok: !failed, proxies: outcomes, stderr }, () => [
    ...outcomes.flatMap((outcome) => describe(server, outcome)),
    ...describeOutput(stderr),
  ]);
}

const isUp = (outcome: Outcome): boolean => 'state' in outcome && outcome.state === 'up';

async function restartEverywhere(
  server: string,
  options: ProxyOptions & Selection,
  namesakes: Namesakes,
): Promise<Outcome[]> {
  const { url, token } = options;
  if (url !== undefined) return [{ where: url, ...(await new RemoteProxy(url, token).restart(server)) }];
  const running = await survey(options);
  const having = running.filter(
    ({ report }) => 'error' in report || report.upstreams.some(({ name }) => name === server),
  );
  const others = having.map(({ report }) => namesakes.elsewhere({ ...report, server }));
  const concerned = having.filter((_, at) => options.pid !== undefined || others[at] === undefined);
  if (concerned.length === 0) {
    if (options.pid === undefined) return [await startOnce(server, options.config ?? defaultConfigFile(), others[0])];
    throw new UsageError(running.length > 0 ? `That proxy has no server "${server}"` : noneRunning(options));
  }
  await endSavedLists(server);
  const restarts = concerned.map(async ({ proxy, report }) => {
    const answer =
      'error' in report
        ? { error: report.error }
        : await ask<Restarted>(proxy.record, '/api/restart', { server }, RESTART_SECONDS);
    return answer ? [{ where: describeProxy(report), pid: report.pid, ...answer }] : [];
  });
  return (await Promise.all(restarts)).flat();
}

/** Shows whether the server starts now, where no proxy has it. `other` is a project that runs one of that name. */
async function startOnce(server: string, config: string, other: string | undefined): Promise<Outcome> {
  const notHere = (hint: string): UsageError => new UsageError(`No server "${server}" is on here. ${hint}`);
  const isHere = placements(config).some(({ name, isOn }) => isOn && name === server);
  const hint = !isHere && (other === undefined ? otherProjectHint(config, server) : projectHint(other));
  if (hint) throw notHere(hint);
  await endSavedLists(server);
  return withProxy({ config }, { server }, async (proxy) => {
    await Promise.all(ALL_KINDS.map((kind) => proxy.request(KINDS[kind].method, {})));
    const { upstreams } = await proxy.status();
    const found = upstreams.find(({ name }) => name === server);
    if (!found) {
      const names = upstreams.map(({ name }) => name);
      throw notHere(names.length > 0 ? suggest(server, names) : '');
    }
    const { state, health, lastError } = found;
    return { where: 'started once as a test, since no running proxy has it', state, health, lastError };
  });
}

function describe(server: string, outcome: Outcome): string[] {
  if ('error' in outcome) return [styled('red', `${server} was not restarted (${outcome.where}). ${outcome.error}`)];
  const line = styled(isUp(outcome) ? 'green' : 'red', `${server}: ${conditionOf(outcome)} (${outcome.where})`);
  return isUp(outcome) || !outcome.lastError ? [line] : [line, styled(undefined, `  ${outcome.lastError}`)];
}
