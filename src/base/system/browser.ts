import { attempt } from '../system-errors.js';
import { ignore } from '../waiting.js';
import { bySystem } from './platform.js';
import { startProgram, systemProgram } from './programs.js';

/** The address has been printed, so a machine without a browser needs no error. */
export function openBrowser(url: URL): void {
  const { BROWSER } = process.env;
  // Not Windows' `start`: that is a shell's command, and a URL is full of `&`.
  const opener = bySystem(['xdg-open'], ['open'], [systemProgram('rundll32'), 'url.dll,FileProtocolHandler']);
  const [command = '', ...args] = BROWSER ? [BROWSER] : opener;
  attempt(() =>
    startProgram(command, [...args, url.href], { stdio: 'ignore', detached: true })
      .on('error', ignore)
      .unref(),
  );
}
