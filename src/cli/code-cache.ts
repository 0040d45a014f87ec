import {
  closeSync,
  fstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { homeFolder } from '../base/home.js';
import { isExposed } from '../base/system/profile.js';

const CHECKSUM_BYTES = 4;
/** Each place of installation and each set of options has a file. */
const MAX_FILES = 12;

/**
 * V8's compiled code for one script, in a file. V8 checks its own version and the length of the source, but crashes on
 * damaged data. The checksum covers source and data, so it also refuses a file that is half written.
 * A cache that cannot be read or written only costs time, so neither is reported.
 */
export class CodeCache {
  readonly #name: string;
  readonly #sourceChecksum: number;

  /** A new `source` under the same `key` replaces the file. */
  constructor(key: string[], source: Buffer) {
    this.#name = crc32(JSON.stringify(key)).toString(16);
    this.#sourceChecksum = crc32(source);
  }

  get #path(): string {
    return join(homeFolder(), 'code', this.#name);
  }

  read(): Buffer | undefined {
    try {
      const file = readOwnFile(this.#path);
      const data = file?.subarray(0, -CHECKSUM_BYTES);
      return data && file?.readUInt32LE(data.length) === crc32(data, this.#sourceChecksum) ? data : undefined;
    } catch {
      return undefined;
    }
  }

  write(data: Buffer): void {
    const checksum = Buffer.alloc(CHECKSUM_BYTES);
    checksum.writeUInt32LE(crc32(data, this.#sourceChecksum));
    try {
      const path = this.#path;
      if (isExposed(path)) return;
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      rmSync(path, { force: true });
      keepNewest(dirname(path), MAX_FILES - 1);
      writeFileSync(path, Buffer.concat([data, checksum]), { flag: 'wx', mode: 0o600 });
    } catch {
      // The next start tries again.
    }
  }
}

/** A file that is removed while in use costs its release one slower start, so starts need not record their use. */
function keepNewest(folder: string, count: number): void {
  const files = readdirSync(folder).map((name) => {
    const path = join(folder, name);
    return { path, writtenAt: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 };
  });
  // What dates from before the clock was set back would otherwise outlast all that is written after.
  const age = ({ writtenAt }: { writtenAt: number }): number => Math.abs(Date.now() - writtenAt);
  files.sort((a, b) => age(a) - age(b));
  for (const { path } of files.slice(count)) rmSync(path, { force: true, recursive: true });
}

/** Whoever else could have written the file could run code as this user. */
function readOwnFile(path: string): Buffer | undefined {
  if (isExposed(path)) return undefined;
  const descriptor = openSync(path, 'r');
  try {
    const { uid, mode } = fstatSync(descriptor);
    const foreign = process.geteuid && (uid !== process.geteuid() || (mode & 0o022) !== 0);
    return foreign ? undefined : readFileSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
