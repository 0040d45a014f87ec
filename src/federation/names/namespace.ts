import { hash } from 'node:crypto';
import { glob } from '../../base/glob.js';
import type { ServerConfig } from '../../config/types.js';
import type { Topic } from '../../protocol/vocabulary.js';

const HASH_LENGTH = 8;
const PREFIXED = /^(mcp|ui):\/\/([\w-]+)\//i;

/** The prefix of a URI in lower case, and the upstream's own URI behind it. */
export function splitUri(uri: string): { prefix: string; own: string } | undefined {
  const [head, scheme, prefix] = PREFIXED.exec(uri) ?? [];
  if (!head || !scheme || !prefix) return undefined;
  const rest = uri.slice(head.length);
  return { prefix: prefix.toLowerCase(), own: scheme.length === 'ui'.length ? `ui://${rest}` : rest };
}

export const endsInHash = (name: string): boolean => /_[\da-f]{8}$/.test(name);

/** How one upstream's names look to clients. An empty prefix leaves them as they are. */
export class Namespace {
  /** What tool and prompt names begin with. */
  readonly lead: string;
  /** What even a shortened tool name begins with. */
  readonly #stem: string;
  /** By a tool's own name: what the config has clients see instead. */
  readonly overrides: ReadonlyMap<string, ServerConfig['override'][string]>;
  readonly #renamed = new Map<string, string>();

  constructor(
    readonly prefix: string,
    readonly toolNameLength: number,
    override: ServerConfig['override'] = {},
  ) {
    this.overrides = new Map(Object.entries(override));
    for (const [own, { name }] of this.overrides) if (name !== undefined) this.#renamed.set(name, own);
    this.lead = prefix && `${prefix}__`;
    this.#stem = this.lead.slice(0, toolNameLength - HASH_LENGTH - 1);
  }

  /** Whether `name` begins as this upstream's names of that kind do. */
  begins(kind: 'tools' | 'prompts', name: string): boolean {
    return kind === 'tools'
      ? name.startsWith(this.#stem) || name.startsWith(`_${this.#stem}`)
      : name.startsWith(this.lead);
  }

  /** The own name of the tool that the config gives this name. */
  renamedTo(kind: 'tools' | 'prompts', name: string): string | undefined {
    return kind === 'tools' && this.#renamed.size > 0 ? this.#renamed.get(name) : undefined;
  }

  /** Whether a glob is spelt with this upstream's prefix. */
  isPrefixed(kind: Topic, pattern: string): boolean {
    if (!this.prefix) return false;
    return kind === 'resources' ? splitUri(pattern)?.prefix === this.prefix : this.begins(kind, pattern);
  }

  /** For a glob over prefixed names: one that covers the own names of all that it matches here, if it can match any. */
  ownGlob(kind: Topic, pattern: string): string | undefined {
    if (!this.prefix) return pattern;
    if (this.isPrefixed(kind, pattern)) {
      return kind === 'resources' ? splitUri(pattern)?.own : pattern.slice(this.lead.length);
    }
    const form = kind === 'resources' ? /^(?:mcp|(ui)):\/\/([^/]*\*[^/]*)(?:\/(.*))?$/is : /^()(.*?\*.*?)__(.*)$/s;
    const [, ui, prefix, own = '*'] = form.exec(pattern) ?? [];
    return prefix !== undefined && glob(prefix.toLowerCase())(this.prefix) ? (ui ? 'ui://' : '') + own : undefined;
  }

  /** Plain concatenation, so that it also serves for templates, and the upstream gets back its own bytes. */
  readonly qualifyUri = (uri: string): string => {
    if (!this.prefix) return uri;
    // MCP Apps hosts require the scheme.
    return uri.startsWith('ui://') ? `ui://${this.prefix}/${uri.slice(5)}` : `mcp://${this.prefix}/${uri}`;
  };

  /** A name that clients accept. It gets a hash only when it is too long, or had to be respelt into one that is `taken`. */
  qualifyTool(name: string, taken: (ownName: string) => boolean): string {
    if (!this.prefix) return name;
    const safe = name.replace(/[^\w-]/g, '_');
    const qualified = this.lead + safe;
    if (qualified.length <= this.toolNameLength && (safe === name || !taken(safe))) return qualified;
    return this.withHash(qualified, this.lead + name);
  }

  /** What a qualified tool is listed as, if model APIs would refuse it for a first digit or hyphen. Rules go by either. */
  acceptedName(qualified: string): string | undefined {
    if (!/^[\d-]/.test(this.prefix)) return undefined;
    return qualified.length < this.toolNameLength ? `_${qualified}` : this.withHash(`_${qualified}`, qualified);
  }

  /** `name`, made unique by a hash of `facts`. */
  withHash(name: string, facts: string): string {
    return `${name.slice(0, this.toolNameLength - HASH_LENGTH - 1)}_${hash('sha256', facts).slice(0, HASH_LENGTH)}`;
  }
}
