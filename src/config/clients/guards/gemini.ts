import { homedir } from 'node:os';
import { join } from 'node:path';
import { asArray, isObject, type Json } from '../../../protocol/json/json.js';
import type { KeyPath } from '../../checks/diagnostics.js';
import { valueAt } from '../../dialects/dialect.js';
import { PROXY_NAME } from '../entries.js';
import { type Guards, hooksByEvent, type Rule, stringsAt } from './guards.js';

const ALLOWED = ['tools', 'allowed'];
const toolPrefix = (server: string): string => `mcp_${server}_`;
const EFFECTS: Record<string, Rule['effect']> = { allow: 'allow', ask_user: 'ask', deny: 'deny' };
const PLAIN_KEYS = ['mcpName', 'toolName', 'decision', 'priority', 'denyMessage', 'deny_message'];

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
  rules: (document, server) => [
    ...settingRules(document, ALLOWED, 'allow'),
    ...settingRules(document, ['tools', 'confirmationRequired'], 'ask'),
    ...policyRules(document, server),
  ],
  exactNames: true,
  hooks: hooksByEvent,
  definitions(project) {
    const folder = join(project ?? (process.env.GEMINI_CLI_HOME || homedir()), '.gemini');
    return ['agents', 'hooks', 'extensions'].map((name) => join(folder, name));
  },
  marks: (server) => [`mcpName = "${server}"`],
  approvals: ({ trust }, tools) =>
    trust === true
      ? { lists: [{ path: ALLOWED, items: tools.map(({ exposed }) => toolPrefix(PROXY_NAME) + exposed) }] }
      : {},
  allowLists: (document) =>
    [['mcp', 'allowed'], ['allowMCPServers']].filter((path) => stringsAt(document, path).length > 0),
};
