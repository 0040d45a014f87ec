import { cliCommand, runProcess } from '../support/index.js';

const quoted = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

/** Runs the command on a real terminal of 80 columns, through util-linux's `script`. */
export async function runOnTerminal(args: string[], env: Record<string, string> = { NO_COLOR: '1' }) {
  const cli = cliCommand(args);
  const line = `stty cols 80; ${[cli.command, ...cli.args!].map(quoted).join(' ')}`;
  const { code, stdout } = await runProcess({
    command: 'script',
    args: ['-qec', line, '/dev/null'],
    env: { TERM: 'xterm-256color', CI: undefined, NO_COLOR: undefined, FORCE_COLOR: undefined, ...env },
  });
  const raw = stdout.replaceAll('\r\n', '\n');
  // What is left once the progress line has been cleared.
  return { code, raw, screen: raw.split('\r\x1b[K').at(-1)! };
}
