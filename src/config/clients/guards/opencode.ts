import { homedir } from 'node:os';
import { join } from 'node:path';
import { asArray, isObject, type Json } from '../../../protocol/json/json.js';
import type { KeyPath } from '../../checks/diagnostics.js';
import { membersAt, valueAt } from '../../dialects/dialect.js';
import { asToolPrefix } from '../../dialects/tool-rules.js';
import { type Guards, type Rule } from './guards.js';

const AGENTS = ['agent', 'agents', 'mode', 'modes'];
const DEFINITIONS = [...AGENTS, 'plugin', 'plugins'];

function effectOf(value: unknown): Rule['effect'] {
  const decision = isObject(value) ? value['*'] : value;
  if (decision === true || decision === 'allow') return 'allow';
  return decision === false || decision === 'deny' ? 'deny' : 'ask';
}

/** The last rule that matches decides, so each copy directly follows its original. */
function rulesOf(document: unknown, section: KeyPath): Rule[] {
  const byKey = ['tools', 'permission'].flatMap((table) =>
    membersAt(document, [...section, table]).map(([text, value]): Rule => ({
      effect: effectOf(value),
      text,
      pattern: text,
      copy: (pattern) => ({ op: 'insert', path: [...section, table, pattern], value, after: text }),
    })),
  );
  const path = [...section, 'permissions'];
  const listed = asArray(valueAt(document, path) as Json)
    .filter(isObject)
    .map((rule): Rule => {
      const text = typeof rule.action === 'string' ? rule.action : '*';
      const copy: Rule['copy'] = (action) => ({ op: 'append', path, value: { ...rule, action }, after: rule });
      return { effect: effectOf(rule.effect), text, pattern: text, copy };
    });
  return [...byKey, ...listed];
}

export const opencodeGuards: Guards = {
  toolPrefix: (server) => `${asToolPrefix(server)}_`,
  rules(document) {
    const agents = ['agent', 'agents', 'mode'].flatMap((key) =>
      membersAt(document, [key]).map(([name]) => [key, name]),
    );
    return [[], ...agents].flatMap((section) => rulesOf(document, section));
  },
  rulesDeny: true,
  definitions(project) {
    const ofUser = [
      join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'opencode'),
      join(homedir(), '.opencode'),
    ];
    const folders = project === undefined ? ofUser : [join(project, '.opencode')];
    return folders.flatMap((folder) => DEFINITIONS.map((name) => join(folder, name)));
  },
  agents: {
    places: (project) => AGENTS.map((name) => join(project, '.opencode', name)),
    keys: ['tools', 'permission', 'permissions'],
  },
  marks: (server) => [`${asToolPrefix(server)}*`],
};
