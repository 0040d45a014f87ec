// A client kills its proxy seconds after closing it, and by then the issuer may have withdrawn the old refresh token.
// So the command refreshes in a process that outlives it.
import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { json } from 'node:stream/consumers';
import { homeFolder } from '../../base/home.js';
import { ignore } from '../../base/waiting.js';
import type { HttpEndpoint } from '../../config/types.js';
import { reasonOf } from './issuer.js';
import { TokenRefusal } from './refusal.js';
import { type Login, LoginError } from './store.js';

type Renew = (endpoint: HttpEndpoint, stale?: string) => Promise<Login | undefined>;
type Outcome = { login?: Login } | { problem: string; remedy?: string; blames?: TokenRefusal['blames'] };

/** Falls back to `here` if the process gives no answer, as when an upgrade has removed its files. */
export async function renewInProcess(
  command: string[],
  endpoint: HttpEndpoint,
  stale: string | undefined,
  here: Renew,
): Promise<Login | undefined> {
  const outcome = await ask(command, { endpoint, stale }).catch(ignore);
  if (!outcome) return here(endpoint, stale);
  if (!('problem' in outcome)) return outcome.login;
  const { problem, remedy, blames } = outcome;
  if (blames) throw new TokenRefusal(blames, problem);
  throw remedy === undefined ? new Error(problem) : new LoginError(problem, remedy);
}

async function ask(command: string[], request: object): Promise<Outcome> {
  const env = { ...process.env, MCP_FEDERATE_HOME: homeFolder() };
  const stdio: ['pipe', 'pipe', 'ignore'] = ['pipe', 'pipe', 'ignore'];
  const child = spawn(process.execPath, command, { detached: true, windowsHide: true, env, stdio });
  child.on('error', ignore).stdin.on('error', ignore).end(JSON.stringify(request));
  // Those who need the answer wait on a timer. A command that has given up must be able to end.
  for (const handle of [child, child.stdout as Socket]) handle.unref();
  return (await json(child.stdout)) as Outcome;
}

/** The process's own side. */
export async function answerRenewal(renew: Renew): Promise<void> {
  const { endpoint, stale } = (await json(process.stdin)) as { endpoint: HttpEndpoint; stale?: string };
  const outcome = await renew(endpoint, stale).then(
    (login): Outcome => ({ login }),
    (error: unknown): Outcome => {
      if (error instanceof LoginError) return { problem: error.problem, remedy: error.remedy };
      return error instanceof TokenRefusal
        ? { problem: error.message, blames: error.blames }
        : { problem: reasonOf(error) };
    },
  );
  process.stdout.on('error', ignore).write(JSON.stringify(outcome));
}
