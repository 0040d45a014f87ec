import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { findProgram } from '../base/system/programs.js';
import type { ServerConfig } from '../config/types.js';
import { whyNotStarted } from '../upstream/transports/stdio.js';

const SCRIPT = /\.([cm]?[jt]s|py|rb|php|sh)$/;

/** Why a local server's next start would fail, as far as its files show that. */
export function whyMissing({ endpoint, unused }: ServerConfig): string | undefined {
  if (endpoint.type !== 'stdio' || unused) return undefined;
  const { command, cwd = '.', env } = endpoint;
  if (!existsSync(cwd) || !findProgram(command, cwd, env)) {
    return whyNotStarted(endpoint, Object.assign(new Error(), { code: 'ENOENT' })).join('. ');
  }
  // A later argument may be a path in a container or on another machine.
  const [script = ''] = endpoint.args;
  const isGone = SCRIPT.test(script) && isAbsolute(script) && !existsSync(script);
  return isGone ? `the script ${script} does not exist. Correct "args"` : undefined;
}
