import { runProcess } from '../support/index.js';

export const INSTALL_TIMEOUT_MS = 600_000;

// `npm test` exports its own settings, this checkout's path among them.
const env = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /^npm_(package|lifecycle|config_(local_)?prefix)/.test(name))
    .map((name) => [name, undefined]),
);

/** Runs npm or git outside this checkout's settings, and resolves to its output. */
export async function run(cwd: string, command: string, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await runProcess({ command, args, cwd, env: { ...process.env, ...env } });
  if (code !== 0) throw new Error(`${command} ${args.join(' ')} failed:\n${stdout}${stderr}`);
  return stdout;
}
