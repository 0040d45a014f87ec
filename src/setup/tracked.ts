import { dirname } from 'node:path';
import { checkoutOf } from '../base/checkout.js';
import { canonicalPath } from '../base/paths.js';
import { runProgram } from '../base/system/programs.js';

/** Whether git tracks `file`, or the file that it links to. If git cannot say, it counts as tracked. */
export function isTracked(file: string): boolean {
  return [...new Set([file, canonicalPath(file)])].some((path) => {
    const root = checkoutOf(dirname(path))?.root;
    if (!root) return false;
    // A repository's config could name a program for git to run.
    const args = ['-c', 'core.fsmonitor=false', '--literal-pathspecs', '-C', root, 'ls-files', '--error-unmatch', path];
    const { status, stderr } = runProgram('git', args, { env: { ...process.env, LC_ALL: 'C' } });
    return status !== 1 && !stderr?.includes('not a git repository');
  });
}
