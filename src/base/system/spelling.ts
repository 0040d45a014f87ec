// How paths are written.
import { canonicalPath, withCapitalDrive } from '../paths.js';
import { WINDOWS } from './platform.js';

/**
 * For comparing a path with the current folder. POSIX reports that in one spelling, but Windows as it was typed:
 * `c:\` or `C:\`, with short names or long ones.
 */
export const comparablePath = (path: string): string => (WINDOWS ? canonicalPath(path) : path);

/** Also where the file system ignores case, as macOS's does. */
export function isSamePath(a: string, b: string): boolean {
  if (a === b) return true;
  return (WINDOWS || a.toLowerCase() === b.toLowerCase()) && canonicalPath(a) === canonicalPath(b);
}

/** For handing to a program. A canonical path would turn a mapped drive into a share, in which cmd.exe cannot run. */
export const currentFolder = (): string => withCapitalDrive(process.cwd());

/** Begins an absolute path, one in the home folder, or a `file:` URI. */
export const ABSOLUTE = WINDOWS ? /^(?:~?[\\/]|~$|[a-z]:[\\/]|file:)/i : /^(?:~?\/|~$|file:)/i;

/** What stands before the path in a `file:` URI. */
export const FILE_SCHEME = WINDOWS ? /^file:(?:\/*(?=[a-z]:)|\/\/)?/i : /^file:(?:\/\/)?/i;

/** To look at a share, Windows logs in to whichever host the path names. */
export const isNetworkShare = (path: string): boolean => WINDOWS && /^[\\/](?:[\\/]|\?\?)/.test(path);
