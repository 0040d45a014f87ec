import { homedir } from 'node:os';
import { join } from 'node:path';
import { asArray, isObject, type Json } from '../../../protocol/json/json.js';
import type { KeyPath } from '../../checks/diagnostics.js';
import { valueAt } from '../../dialects/dialect.js';
import { PROXY_NAME } from '../entries.js';
import { type Guards, hooksByEvent, type Rule, stringsAt } from './guards.js';

const geminiFolder = (project?: string): string =>
  join(project ?? (process.env.GEMINI_CLI_HOME || homedir()), '.gemini');
const toolPrefix = (server: string): string => `mcp_${server}_`;
const EFFECTS: Record<string, Rule['effect']> = { allow: 'allow', ask_user: 'ask', deny: 'deny' };
const PLAIN_KEYS = ['mcpName', 'toolName', 'decision', 'priority', 'denyMessage', 'deny_message'];

/** The rule that Gemini CLI itself makes of `trust`. It yields to more than `tools.allowed` does, such as plan mode. */
const TRUST = { decision: 'allow', priority: 200, modes: ['default', 'autoEdit', 'yolo'] };

function spell(name: string): string {
  const valid = name.replace(/[^\w.:-]/g, '_');
  return valid.length > 63 ? `${valid.slice(0, 30)}...${valid.slice(-30)}` : valid;
}

/** A wildcard stands for all tools or for all of one server. Any other matches nothing. */
function canMatch(pattern: string, server: string): boolean {
  return (
    !/[*?]/.test(pattern) || ['*', 'mcp_*', `${toolPrefix(server)}*`, `${toolPrefix(PROXY_NAME)}*`].includes(pattern)
  );
}

function settingRules(document: unknown, path: KeyPath, effect: Rule['effect']): Rule[] {
  return stringsAt(document, path).map((text) => ({
    effect,
    text,
    pattern: text,
    copy: (pattern) => ({ op: 'append', path, value: pattern, after: text }),
  }));
}

function policyRules(document: unknown, server: string): Rule[] {
  return asArray(valueAt(document, ['rule']) as Json)
    .filter(isObject)
    .flatMap((rule) => {
      const { mcpName, toolName = '*', decision } = rule;
      const effect = EFFECTS[decision as string] ?? 'ask';
      // A denial without conditions moves into the proxy's config.
      if (effect === 'deny' && Object.keys(rule).every((key) => PLAIN_KEYS.includes(key))) return [];
      // Gemini CLI makes "mcp_*_TOOL" of this.
      if (effect === 'allow' && mcpName === '*' && toolName !== '*') return [];
      const prefix = typeof mcpName === 'string' ? toolPrefix(mcpName === '*' ? server : mcpName) : '';
      const copy: Rule['copy'] = (pattern) => ({
        op: 'append',
        path: ['rule'],
        value: { ...rule, mcpName: PROXY_NAME, toolName: pattern.slice(toolPrefix(PROXY_NAME).length) },
      });
      return [toolName].flat().map((tool) => {
        const name = String(tool as string);
        const pattern = mcpName === '*' && name === '*' ? 'mcp_*' : prefix + name;
        return { effect, text: mcpName === '*' ? name : pattern, pattern, copy };
      });
    });
}

export const geminiGuards: Guards = {
  toolPrefix,
  spell,
  rules: (document, server) =>
    [
      ...settingRules(document, ['tools', 'allowed'], 'allow'),
      ...settingRules(document, ['tools', 'core'], 'allow'),
      ...settingRules(document, ['tools', 'confirmationRequired'], 'ask'),
      ...policyRules(document, server),
    ].filter(({ effect, pattern }) => effect !== 'allow' || canMatch(pattern, server)),
  unreadKeys: (document) =>
    ['policyPaths', 'adminPolicyPaths', 'safety_checker'].filter(
      (key) => asArray(valueAt(document, [key]) as Json).length > 0,
    ),
  exactNames: true,
  hooks: hooksByEvent,
  definitions: (project) => ['agents', 'hooks', 'extensions'].map((name) => join(geminiFolder(project), name)),
  marks: (server) => [`mcpName = "${server}"`],
  approvals({ trust }, tools) {
    if (trust !== true || tools.length === 0) return {};
    const value = { mcpName: PROXY_NAME, toolName: tools.map(({ exposed }) => exposed), ...TRUST };
    const file = join(geminiFolder(), 'policies', 'mcp-federate.toml');
    return { edits: [{ file, edit: { op: 'append', path: ['rule'], value } }] };
  },
};
