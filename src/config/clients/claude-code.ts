import { join, resolve } from 'node:path';
import { checkoutOf } from '../../base/checkout.js';
import { isSamePath } from '../../base/system/spelling.js';
import { bySystem } from '../../base/system/platform.js';
import { membersAt, valueAt } from '../dialects/dialect.js';
import { asToolPrefix } from '../dialects/tool-rules.js';
import type { Client, Location, ProjectScope } from './client.js';
import { plainEntry } from './entries.js';
import { claudeCodeGuards } from './guards/claude-code.js';
import { foldersDownTo, inHome, inProject, jsonIn, listed, located } from './places.js';

const userFile = (): string => join(process.env.CLAUDE_CONFIG_DIR || inHome(), '.claude.json');
const privateProject = (folder: string): string => checkoutOf(folder)?.main ?? folder;
const settingsIn = (project: string | undefined, name: string, scope: ProjectScope): Location[] =>
  inProject(project, 'switches', [`.claude/${name}`]).map((location) => ({ ...location, scope }));

export const claudeCode: Client = {
  id: 'claude-code',
  name: 'Claude Code',
  signature: {
    path: /\/\.(mcp|claude|claude\/settings(\.local)?|claude-plugin\/plugin)\.json$/,
    keys: ['numStartups', 'hasCompletedOnboarding'],
    matches: (document) =>
      membersAt(document, ['projects']).some(
        ([, project]) => valueAt(project, ['hasTrustDialogAccepted']) !== undefined,
      ),
  },
  dialect: { variables: 'braced', timeoutUnit: 'ms', inheritEnv: true },

  locations(folder) {
    const system = bySystem(
      '/etc/claude-code',
      '/Library/Application Support/ClaudeCode',
      'C:/Program Files/ClaudeCode',
    );
    const policies = [join(system, 'managed-settings.json'), ...listed(join(system, 'managed-settings.d'), /\.json$/)];
    const { root, main } = (folder !== undefined && checkoutOf(folder)) || {};
    return [
      ...located('settings', [userFile()]),
      ...located('switches', [join(process.env.CLAUDE_CONFIG_DIR || inHome('.claude'), 'settings.json')]),
      ...foldersDownTo(folder).flatMap((above) => inProject(above, 'servers', ['.mcp.json'])),
      ...settingsIn(main, 'settings.local.json', 'repository'),
      ...settingsIn(folder, 'settings.json', 'folder'),
      ...settingsIn(root, 'settings.local.json', 'checkout'),
      ...settingsIn(folder, 'settings.local.json', 'folder'),
      ...located('switches', policies, { managed: true }),
      ...located('settings', [join(system, 'managed-mcp.json')], { managed: true, exclusive: true }),
    ];
  },
  userFile,
  projectScope: 'checkout',
  privateProject,
  knownProjects: () => membersAt(jsonIn(userFile()), ['projects']).map(([folder]) => resolve(folder)),
  startsInProject: true,
  guards: claudeCodeGuards,
  rewritesUserFile: true,

  whyUnapproved({ name }, folder, files) {
    const recorded = membersAt(files.find(({ file }) => file === resolve(userFile()))?.document, ['projects']);
    const sectionsOf = (folders: string[]): unknown[] =>
      recorded.filter(([key]) => folders.some((each) => isSamePath(each, resolve(key)))).map(([, section]) => section);
    const isTrusted = sectionsOf([privateProject(folder), ...foldersDownTo(folder)]).some(
      (section) => valueAt(section, ['hasTrustDialogAccepted']) === true,
    );
    // A cloned repository cannot approve its own servers.
    const settings = files.filter(({ holds, project }) => holds === 'switches' && (isTrusted || !project));
    const sections = [...sectionsOf([privateProject(folder)]), ...settings.map(({ document }) => document)];
    const isIn = (list: string): boolean =>
      sections
        .flatMap((section) => valueAt(section, [list]))
        .some((other) => typeof other === 'string' && asToolPrefix(other) === asToolPrefix(name));
    if (isIn('disabledMcpjsonServers')) return 'it was rejected in Claude Code';
    const all = sections
      .map((section) => valueAt(section, ['enableAllProjectMcpServers']))
      .findLast((value) => value !== undefined);
    return all === true || isIn('enabledMcpjsonServers') ? undefined : 'it is pending approval in Claude Code';
  },

  entry: plainEntry({ limit: { perSecond: 1000, usual: Infinity } }),
};
