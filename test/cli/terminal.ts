import { cliCommand, startProcess } from '../support/index.js';

const quoted = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

/** Runs the command on a real terminal of 80 columns, through util-linux's `script`. */
export function startOnTerminal(args: string[], env: Record<string, string> = { NO_COLOR: '1' }) {
  const cli = cliCommand(args);
  const line = `stty cols 80; ${[cli.command, ...cli.args!].map(quoted).join(' ')}`;
  const running = startProcess({
    command: 'script',
    args: ['-qec', line, '/dev/null'],
    env: { TERM: 'xterm-256color', CI: undefined, NO_COLOR: undefined, FORCE_COLOR: undefined, ...env },
  });
  running.child.stdin.end();
  const raw = () => running.stdout().replaceAll('\r\n', '\n');
  // The screen is what is left once the progress line has been cleared.
  const ended = running.exit.then(({ code }) => ({ code, screen: raw().split('\r\x1b[K').at(-1)! }));
  return { raw, ended };
}

export const runOnTerminal = (...command: Parameters<typeof startOnTerminal>) => startOnTerminal(...command).ended;
