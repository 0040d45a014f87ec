import { realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';

/** VS Code writes `c:\`, and most other programs `C:\`. */
export const withCapitalDrive = (path: string): string => path.replace(/^[a-z]:/, (drive) => drive.toUpperCase());

/** One spelling for all paths to a file: without links, short names or another case. The file need not exist. */
export function canonicalPath(path: string): string {
  const absolute = withCapitalDrive(resolve(path));
  try {
    return realpathSync.native(absolute);
  } catch {
    return dirname(absolute) === absolute ? absolute : join(canonicalPath(dirname(absolute)), basename(absolute));
  }
}

/** Whether `path` is `folder`, or lies below it. */
export function isWithin(path: string, folder: string): boolean {
  const rest = relative(folder, path);
  return rest !== '..' && !rest.startsWith(`..${sep}`) && !isAbsolute(rest);
}
