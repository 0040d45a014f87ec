// What it takes for a server's calls to be allowed, asked about, denied and hooked behind the proxy as they are now.
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { checkoutOf } from '../../base/checkout.js';
import { getOrAdd } from '../../base/maps.js';
import type { Guards, Rule } from '../../config/clients/guards/guards.js';
import type { Edit } from '../../config/files/edit/edit.js';
import { type Definition, isAffected, mentions, readDefinitions } from './mentions.js';
import { patternsFor, type Renaming } from './rules.js';

/** One of a client's files, parsed. */
export interface GuardFile {
  file: string;
  project?: string;
  document: unknown;
  /** Why it cannot be edited. Reading this may start git. */
  fixed: string | undefined;
}

export interface CarriedRule {
  file: string;
  rule: Rule;
  edits: Edit[];
}

/** Names a guard and its file. */
export interface Obstacle {
  guard: string;
  file: string;
}

/** The guards of one client. */
export class ClientGuards {
  readonly #definitions = new Map<string | undefined, Definition[]>();

  constructor(private readonly guards: Guards) {}

  /** `files` and `projects` are those of the folders in which the server is on. */
  carry(server: Renaming, files: GuardFile[], projects: string[]): { rules: CarriedRule[]; obstacles: Obstacle[] } {
    const [rules, obstacles] = [[] as CarriedRule[], this.#namedBy(server, files, projects)];
    for (const guardFile of files) {
      const { file, document } = guardFile;
      for (const key of this.guards.unreadKeys?.(document) ?? []) obstacles.push({ guard: `"${key}"`, file });
      const all = this.guards.rules?.(document, server.name) ?? [];
      for (const rule of all) {
        const guard = `the ${rule.effect} rule "${rule.text}"`;
        const patterns = patternsFor(rule, all, this.guards, server);
        const edits = patterns?.flatMap((pattern) =>
          isWritten(rule, pattern, all) ? [] : (rule.copy?.(pattern) ?? []),
        );
        if (!edits) obstacles.push({ guard: `${guard}, which cannot be written for its new names,`, file });
        else if (edits.length > 0 && guardFile.fixed) obstacles.push({ guard, file: `${file} (${guardFile.fixed})` });
        else if (edits.length > 0) rules.push({ file, rule, edits });
      }
    }
    return { rules, obstacles };
  }

  #namedBy(server: Renaming, files: GuardFile[], projects: string[]): Obstacle[] {
    const { guards } = this;
    // A window in a subfolder has the agents and skills of its checkout too.
    const roots = projects.flatMap((project) => checkoutOf(project)?.root ?? []);
    const definitions = [undefined, ...new Set([...projects, ...roots])].flatMap((project) =>
      getOrAdd(this.#definitions, project, () => readDefinitions(guards.definitions?.(project) ?? [])),
    );
    const hooked = [
      ...files.map(({ file, document }) => ({ file, hooks: guards.hooks?.(document) ?? [] })),
      ...definitions,
    ];
    const hooks = hooked.flatMap(({ file, hooks }) =>
      hooks
        .filter((hook) => isAffected(hook, guards, server, [dirname(file), dirname(dirname(file)), ...projects]))
        .map(({ matcher }) => ({ guard: /\w/.test(matcher) ? `the hook for "${matcher}"` : 'a hook', file })),
    );
    const settings = guards.rules ? [] : files.map(({ file, document }) => ({ file, text: outsideServers(document) }));
    const others = [...definitions, ...settings].filter(({ text }) => mentions(text, guards, server.name));
    return [...hooks, ...others.map(({ file }) => ({ guard: 'a definition or setting', file }))];
  }
}

/** Whether an earlier run has made this copy. */
function isWritten(rule: Rule, pattern: string, siblings: Rule[]): boolean {
  const shapeOf = ({ copy }: Rule): unknown => ({ ...copy?.(pattern), after: undefined });
  return siblings.some((other) => other.pattern === pattern && isDeepStrictEqual(shapeOf(other), shapeOf(rule)));
}

/** A server's own entry may hold anything, such as the package `@name/mcp`. */
function outsideServers(document: unknown): string {
  const isEntry = (value: unknown): boolean =>
    typeof value === 'object' &&
    !!value &&
    !('hooks' in value) &&
    ['args', 'url', 'uri', 'cmd', 'serverUrl'].some((key) => key in value);
  return JSON.stringify(document, (_, value: unknown) => (isEntry(value) ? undefined : value)) ?? '';
}
