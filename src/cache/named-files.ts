// The files on this machine that a request names. Editors and shells change them without the proxy hearing of it.
import { lstatSync, type Stats, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { fileURLToPath } from 'node:url';
import { attempt, codeOf } from '../base/system-errors.js';
import { ABSOLUTE, FILE_SCHEME, isNetworkShare } from '../base/system/spelling.js';
import { asArray, asObject, type Json } from '../protocol/json/json.js';

const MAX_PATHS = 100;
/** Two edits within one tick of a file system's clock leave the same times. FAT's tick is 2 s, and most others' under 20 ms. */
const [TICK_MS, WHOLE_SECONDS_TICK_MS] = [50, 2050];
const NAMES_NO_FILE = new Set(['ENOTDIR', 'ENAMETOOLONG', 'ELOOP', 'EINVAL', 'ERR_INVALID_ARG_VALUE']);
const MISSING_IS_NO_ERROR = { throwIfNoEntry: false };

export interface NamedFiles {
  paths: readonly string[];
  /** Changes when one of them is edited, replaced, deleted or created. */
  stamp: string;
  /** Set if a change might leave the stamp as it is, so that nothing may be stored or served under it. */
  doubt?: 'file-just-changed' | 'files-unchecked';
}

const UNCHECKED: NamedFiles = { paths: [], stamp: '', doubt: 'files-unchecked' };

/** The files that a URI or a call's arguments name by absolute path or `file:` URI, as they are now. */
export function filesNamedIn(value: Json | undefined): NamedFiles | undefined {
  const names: string[] = [];
  collectNames(value, names);
  if (names.length === 0) return undefined;
  return names.length > MAX_PATHS ? UNCHECKED : stamped([...new Set(names.flatMap(pathsOf))]);
}

/** Whether an answer for `earlier` also holds for `later`, which has the same paths. */
export function sameFiles(earlier: NamedFiles | undefined, later: NamedFiles | undefined): boolean {
  return earlier?.stamp === later?.stamp && !later?.doubt;
}

export function stillUnchanged(files: NamedFiles | undefined): boolean {
  return !files || sameFiles(files, stamped(files.paths));
}

function collectNames(value: Json | undefined, names: string[]): void {
  if (typeof value === 'string') {
    if (ABSOLUTE.test(value)) names.push(value);
  } else if (typeof value === 'object') {
    const object = asObject(value);
    if (!object) for (const item of asArray(value)) collectNames(item, names);
    for (const key in object) {
      collectNames(key, names);
      collectNames(object[key], names);
    }
  }
}

function pathsOf(name: string): string[] {
  if (name.startsWith('~')) return [homedir() + name.slice(1)];
  if (!/^file:/i.test(name)) return [name];
  // Many servers only cut off the scheme, so that `%`, `?` and `#` are part of a file's name.
  const literal = name.replace(FILE_SCHEME, '');
  const paths = ABSOLUTE.test(literal) ? [literal] : [];
  attempt(() => paths.push(fileURLToPath(name)));
  return paths;
}

function stamped(paths: readonly string[]): NamedFiles {
  const files: NamedFiles = { paths, stamp: '' };
  const now = Date.now();
  for (const path of paths) {
    const found = isNetworkShare(path) ? undefined : statsOf(path);
    if (!found) return UNCHECKED;
    for (const { dev, ino, size, mtimeMs, ctimeMs } of found) {
      files.stamp += `${dev} ${ino} ${size} ${mtimeMs} ${ctimeMs} `;
      const tick = mtimeMs % 1000 === 0 && ctimeMs % 1000 === 0 ? WHOLE_SECONDS_TICK_MS : TICK_MS;
      if (Math.abs(now - mtimeMs) < tick || Math.abs(now - ctimeMs) < tick) files.doubt = 'file-just-changed';
    }
    files.stamp += '\n';
  }
  return files;
}

/** None for a missing file, and two for a link and its target. Unset if the proxy may not look, though the server might. */
function statsOf(path: string): Stats[] | undefined {
  try {
    const own = lstatSync(path, MISSING_IS_NO_ERROR);
    const target = own?.isSymbolicLink() ? statSync(path, MISSING_IS_NO_ERROR) : undefined;
    return [own, target].filter((stats) => stats !== undefined);
  } catch (error) {
    return NAMES_NO_FILE.has(codeOf(error)) ? [] : undefined;
  }
}
