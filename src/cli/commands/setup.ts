import { constants } from 'node:os';
import { plural } from '../../base/format.js';
import { printable } from '../../base/printable.js';
import { END_SIGNALS } from '../../base/system/signals.js';
import type { Client } from '../../config/clients/client.js';
import { ConfigError } from '../../config/errors.js';
import { messageOf } from '../../protocol/errors.js';
import { apply, planUndo, prepare, removeLeftovers, type Step, undo } from '../../setup/changes/changes.js';
import { clientsNamed } from '../../setup/clients.js';
import { installLauncher } from '../../setup/launch.js';
import { prepareHome } from '../../setup/own-config.js';
import { makePlan, type Plan, type Prober } from '../../setup/plan.js';
import { type Outcome, probe, type ProbedServer } from '../../setup/probe.js';
import { ifEditable, stepsOf } from '../../setup/steps.js';
import { confirm, hasTerminal } from '../confirm.js';
import { styled, warn } from '../output.js';
import { withProgress } from '../progress.js';
import { describeClient, short } from '../setup-text.js';
import { UsageError } from '../usage-error.js';
import { logInTo } from './login.js';

interface SetupOptions {
  dryRun?: boolean;
  yes?: boolean;
  undo?: boolean;
}

const say = (...lines: string[]): void => console.log(lines.join('\n'));

export async function setupCommand(names: string[], options: SetupOptions): Promise<void> {
  const named = clientsNamed(names);
  if (!options.yes && !options.dryRun && !hasTerminal()) {
    throw new UsageError('There is no terminal to ask in. See the plan with --dry-run, and carry it out with --yes');
  }
  // Servers lead their own process groups, and exiting ends them. Every write is whole or not made.
  for (const signal of END_SIGNALS) {
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
  }
  if (options.undo) return takeBack(names.length > 0 ? named : undefined, options);
  if (!options.dryRun) {
    prepareHome();
    removeLeftovers();
  }
  const start = prober(options);
  const planned = async (): Promise<{ plan: Plan; steps: Step[] }> => {
    const clients = names.length > 0 ? named : named.filter(({ switchesUnread }) => !switchesUnread);
    const draft = await makePlan(clients, start);
    const plan = { ...draft, clients: draft.clients.map((client) => ifEditable(client, draft)) };
    return { plan, steps: stepsOf(plan, names.length > 0) };
  };
  // Starting servers takes a while, so the plan that is shown is made of the files as they are afterwards.
  await planned();
  const { plan, steps } = await planned();
  prepare(steps, plan.read);
  const skipped = names.length > 0 ? [] : await unnamed(named);
  say(...[...plan.clients.flatMap((client) => describeClient(client, steps)), ...skipped].slice(1), '');
  if (steps.length === 0) return say(nothingToDo(plan));
  if (options.dryRun) return say('Nothing was changed. To go ahead, run this without --dry-run.');
  if (!options.yes && !(await confirm('Go ahead?'))) return say('Nothing was changed.');
  // A guard may have turned up meanwhile, also in a file that is not edited.
  const again = await planned();
  if (JSON.stringify(again.steps) !== JSON.stringify(steps)) {
    throw new ConfigError('A file has changed since the plan was shown, so nothing was written. Run setup again.');
  }
  // A running client rewrites its state file all the time.
  for (const { client } of plan.clients.filter((each) => each.client.rewritesUserFile)) {
    plan.read.set(client.userFile(), again.plan.read.get(client.userFile()));
  }
  installLauncher();
  const { backups } = await apply(prepare(steps, plan.read));
  const changed = plan.clients.filter(({ client }) => steps.some((step) => step.client === client.id));
  say(
    styled('green', `Done. Restart ${changed.map(({ client }) => client.name).join(', ')} to go through the proxy.`),
    printable(`To take it back, run "mcp-federate setup --undo". Backups are in ${short(backups)}`),
  );
}

function nothingToDo({ clients }: Plan): string {
  if (clients.some(({ entry, candidates }) => entry || candidates.length > 0)) return 'There is nothing to change.';
  return 'No client has a server. To give a client the proxy all the same, name it: mcp-federate setup claude-code';
}

/** Mentions the clients that are changed only when named, if they have servers. */
async function unnamed(clients: Client[]): Promise<string[]> {
  const notStarted: Prober = async (servers) => servers.map(() => ({ tools: [] }));
  const plan = await makePlan(
    clients.filter(({ switchesUnread }) => switchesUnread),
    notStarted,
  );
  return plan.clients
    .filter(({ candidates }) => candidates.length > 0)
    .flatMap(({ client: { id, name }, candidates }) => [
      '',
      styled('bold', name),
      `  Its ${plural(candidates.length, 'server')} can move only if you ask, since not all its switches can be read: mcp-federate setup ${id}`,
    ]);
}

/** Starts each server once, however often the plan is made, and offers the logins that are needed. */
function prober({ dryRun, yes }: SetupOptions): Prober {
  const outcomes = new Map<string, Outcome>();
  const idOf = (server: ProbedServer): string => JSON.stringify(server);
  const start = async (servers: ProbedServer[]): Promise<void> => {
    let starting = (): string[] => [];
    const probing = probe(servers, { save: !dryRun, onProgress: (names) => (starting = names) });
    const found = await withProgress(() => `Starting ${starting().join(', ') || 'servers'}`, probing);
    for (const [server, outcome] of found) outcomes.set(idOf(server), outcome);
  };
  return async (servers) => {
    const fresh = servers.filter((server) => !outcomes.has(idOf(server)));
    if (fresh.length > 0) await start(fresh);
    for (const server of dryRun || yes ? [] : fresh) {
      const outcome = outcomes.get(idOf(server));
      const needy = outcome && 'failure' in outcome && outcome.needsLogin;
      if (!needy || !(await confirm(printable(`${server.name} needs a login. Open it in your browser?`)))) continue;
      await logInTo(needy, outcome.secrets, true).then(
        () => start([server]),
        (error: unknown) => warn(messageOf(error)),
      );
    }
    return servers.map((server) => outcomes.get(idOf(server)) as Outcome);
  };
}

async function takeBack(clients: Client[] | undefined, { dryRun, yes }: SetupOptions): Promise<void> {
  const plan = planUndo(clients?.map(({ id }) => id));
  const files = new Map(
    plan.files.map(({ file }) => [file, plan.files.every((each) => each.file !== file || each.exact)]),
  );
  for (const [file, exact] of files) {
    say(
      `  ${styled('green', 'restores')}  ${printable(short(file))}${exact ? '' : styled('dim', '  keeping what was changed since')}`,
    );
  }
  for (const note of plan.notes) say(`  ${styled('yellow', 'note')}      ${printable(short(note))}`);
  if (dryRun) return say('Nothing was changed.');
  if (files.size > 0 && !yes && !(await confirm('Go ahead?'))) return say('Nothing was changed.');
  await undo(plan);
  say(files.size > 0 ? styled('green', 'Done. Restart your clients.') : 'There is nothing to take back.');
}
