import { homedir } from 'node:os';
import { join } from 'node:path';
import type { KeyPath } from '../../checks/diagnostics.js';
import { membersAt, valueAt } from '../../dialects/dialect.js';
import { asToolPrefix } from '../../dialects/tool-rules.js';
import { type Guards, hooksByEvent, type Rule, stringsAt } from './guards.js';

const DEFINITIONS = ['agents', 'commands', 'skills', 'hooks'];
const DISALLOWED = ['disallowedTools', 'disallowed-tools'];

/** A server's name stands for all its tools. */
const patternOf = (name: string): string => (/^mcp__(?!.*(__|\*))/.test(name) ? `${name}__*` : name);

function rulesAt(document: unknown, path: KeyPath, effect: Rule['effect']): Rule[] {
  return stringsAt(document, path).flatMap((text) => {
    const [, name = '', condition = ''] = /^([^(]*)(.*)$/s.exec(text) ?? [];
    // Claude Code skips an allow rule with a wildcard in the server's name.
    if (effect === 'allow' && /^(?!mcp__[^*]+__).*\*/.test(name)) return [];
    const copy: Rule['copy'] = (pattern) => ({ op: 'append', path, value: pattern + condition, after: text });
    return { effect, text, pattern: patternOf(name), copy };
  });
}

/** Front matter has them as a list, or in one string with commas or spaces. */
function disallowedIn(frontMatter: unknown): Rule[] {
  return DISALLOWED.flatMap((key) => valueAt(frontMatter, [key]))
    .filter((names) => typeof names === 'string')
    .flatMap((names) => names.replace(/\([^()]*\)/g, '').match(/[^\s,]+/g) ?? [])
    .map((text) => ({ effect: 'deny', text, pattern: patternOf(text) }));
}

export const claudeCodeGuards: Guards = {
  toolPrefix: (server) => `mcp__${asToolPrefix(server)}__`,
  rules: (document) => [
    ...(['allow', 'ask', 'deny'] as const).flatMap((effect) => rulesAt(document, ['permissions', effect], effect)),
    ...membersAt(document, ['projects']).flatMap(([key]) =>
      rulesAt(document, ['projects', key, 'allowedTools'], 'allow'),
    ),
    ...disallowedIn(document),
  ],
  rulesDeny: true,
  hooks: hooksByEvent,
  definitions(project) {
    if (project !== undefined) return DEFINITIONS.map((name) => join(project, '.claude', name));
    const folder = process.env.CLAUDE_CONFIG_DIR || join(homedir(), '.claude');
    return [...DEFINITIONS, 'plugins/cache'].map((name) => join(folder, name));
  },
  agents: {
    places: (project) => ['agents', 'commands', 'skills/*/SKILL.md'].map((name) => join(project, '.claude', name)),
    keys: [...DISALLOWED, 'hooks'],
  },
  marks: (server) => [`mcp__${asToolPrefix(server)}`, `"server":"${server}"`],
};
