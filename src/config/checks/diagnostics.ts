import { basename } from 'node:path';
import { printable } from '../../base/printable.js';
import { ConfigError } from '../errors.js';

export type KeyPath = readonly (string | number)[];

/** A config document, parsed but not yet checked. */
export interface Source {
  /** As the user named it; unset for an object passed to the library. */
  file?: string;
  value: unknown;
  /** The line of a key, or of its nearest parent that exists. */
  lineOf?(path: KeyPath): number;
  /** The keys that are written more than once. `value` has the last. */
  repeated?: KeyPath[];
}

/** Collects the errors and warnings of one document, so that its author sees everything at once. */
export class Diagnostics {
  readonly warnings: string[] = [];
  /** Where the servers' entries stand, also those that are off or replaced. */
  readonly entryPaths: KeyPath[] = [];
  #errors: { path: KeyPath; line: number; text: string }[] = [];

  constructor(private readonly source: Source) {}

  error(path: KeyPath, message: string): void {
    this.#errors.push({ path, line: this.source.lineOf?.(path) ?? 0, text: this.#describe(path, message) });
  }

  warn(path: KeyPath, message: string): void {
    this.warnings.push(this.#describe(path, message));
  }

  /** Short enough for the middle of a sentence: `mcp.json:7`. */
  place(path: KeyPath): string {
    const { file } = this.source;
    return file === undefined ? formatPath(path) : printable(basename(file) + this.#lineSuffix(path));
  }

  /** Removes and returns the errors at or within `parent`. */
  takeErrors(parent: KeyPath): string[] {
    const taken = this.#errors.filter(({ path }) => parent.every((key, depth) => key === path[depth]));
    this.#errors = this.#errors.filter((error) => !taken.includes(error));
    return taken.map(({ text }) => text);
  }

  throwIfAny(): void {
    if (this.#errors.length === 0) return;
    throw new ConfigError(this.#errors.toSorted((a, b) => a.line - b.line).map(({ text }) => text));
  }

  #lineSuffix(path: KeyPath): string {
    return this.source.lineOf ? `:${this.source.lineOf(path)}` : '';
  }

  #describe(path: KeyPath, message: string): string {
    const { file } = this.source;
    const parts = [file && file + this.#lineSuffix(path), formatPath(path), message];
    return printable(parts.filter(Boolean).join(': '));
  }
}

export function formatPath(path: KeyPath): string {
  const steps = path.map((key) =>
    typeof key === 'string' && /^[\w$-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`,
  );
  return steps.join('').replace(/^\./, '');
}

export function quoteAll(words: readonly unknown[]): string {
  return words.map((word) => JSON.stringify(word)).join(', ');
}
