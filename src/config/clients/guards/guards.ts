// How a client decides which tool calls run, as far as `setup` must know it to carry that over.
import { asArray, isObject, type Json } from '../../../protocol/json/json.js';
import type { KeyPath } from '../../checks/diagnostics.js';
import { membersAt, valueAt } from '../../dialects/dialect.js';
import type { Edit } from '../../files/edit/edit.js';

/** A rule that allows, asks about or denies the tools whose names it matches. */
export interface Rule {
  effect: 'allow' | 'ask' | 'deny';
  /** As the user wrote it. */
  text: string;
  /** A glob over the client's names for tools. */
  pattern: string;
  /** The edit that writes the same rule for another pattern. Unset where that cannot be done. */
  copy?: (pattern: string) => Edit;
}

/** A program that the client runs around the calls that `matcher`, a regular expression, matches. */
export interface Hook {
  matcher: string;
  definition: unknown;
}

/** A tool of a server that moves, by the server's name for it and by the proxy's. */
export interface MovedTool {
  own: string;
  exposed: string;
}

/** What a server's own entry says about approval, as keys for the proxy's `entry` or as `edits` to other files. */
export interface Approvals {
  entry?: Record<string, unknown>;
  edits?: { file: string; edit: Edit }[];
  /** Why they cannot be carried over. */
  obstacle?: string;
}

export interface Guards {
  /** What the client puts before the names of a server's tools. */
  toolPrefix(server: string): string;
  /** How it respells a tool's name, prefix included. By default, `_` replaces all but letters, digits and `-`. */
  spell?(this: void, name: string): string;
  /** The rules in one of its files, as they bear on `server`. Unset, any file that names a server keeps it in the client. */
  rules?(document: unknown, server: string): Rule[];
  /** Set if `rules` has all its denials. Otherwise they move into the proxy's `deny`. */
  rulesDeny?: true;
  /** Set if a rule cannot name some of a server's tools by a wildcard. */
  exactNames?: true;
  hooks?(document: unknown): Hook[];
  /** The keys in one of its files that hold guards which `setup` cannot follow. They keep every server in the client. */
  unreadKeys?(document: unknown): string[];
  /** Files and folders with agents, hooks and plugins: the user's, or those of a project. */
  definitions?(project: string | undefined): string[];
  /** Where a project has agents, commands and skills with guards of their own, and the keys of those in front matter. */
  agents?: { places(this: void, project: string): string[]; keys?: string[] };
  /** How such files name a server, beside its `toolPrefix`. */
  marks?(server: string): string[];
  approvals?(written: Record<string, unknown>, tools: MovedTool[]): Approvals;
}

export const stringsAt = (document: unknown, path: KeyPath): string[] =>
  asArray(valueAt(document, path) as Json).filter((item) => typeof item === 'string');

/** Hooks by event, as Claude Code, Codex and Gemini CLI write them. Only those of tool events see a tool's name. */
export function hooksByEvent(document: unknown): Hook[] {
  return membersAt(document, ['hooks']).flatMap(([event, groups]) =>
    asArray(groups as Json)
      .filter(isObject)
      .map((group) => ({
        matcher: /Tool|Permission|Elicitation/.test(event)
          ? typeof group.matcher === 'string'
            ? group.matcher
            : ''
          : '$^',
        definition: group,
      })),
  );
}

const APPROVAL_LISTS = ['alwaysAllow', 'autoApprove', 'autoApprovedTools'];

/** For the clients that keep approvals in a server's entry, or in no file at all. */
const PLAIN_GUARDS: Guards = {
  toolPrefix: (server) => `${server}__`,
  marks: (server) => [
    `mcp__${server}`,
    `mcp_${server}_`,
    `@${server}`,
    `mcp:${server}:`,
    `Mcp(${server}`,
    `"context_servers":{"${server}"`,
  ],
  approvals(written, tools) {
    if (written.trust === true || written.autoApproveAll === true) {
      return { obstacle: 'all its tools are approved, and the client cannot say that of a part of the proxy' };
    }
    const approved = (key: string): string[] => {
      const names = stringsAt(written, [key]);
      const all = written[key] === true || names.includes('*');
      return tools.filter(({ own }) => all || names.includes(own)).map(({ exposed }) => exposed);
    };
    const lists = APPROVAL_LISTS.map((key): [string, string[]] => [key, approved(key)]);
    return { entry: Object.fromEntries(lists.filter(([, names]) => names.length > 0)) };
  },
};

export const guardsOf = ({ guards = PLAIN_GUARDS }: { guards?: Guards }): Guards => guards;
