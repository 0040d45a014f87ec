// The proxy's own config as it is written, for the commands that edit it.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkoutOf } from '../base/checkout.js';
import { homeFolder } from '../base/home.js';
import { canonicalPath } from '../base/paths.js';
import { makePrivateFolder } from '../base/system/private-files.js';
import type { KeyPath } from '../config/checks/diagnostics.js';
import { valueAt } from '../config/dialects/dialect.js';
import { readJsonSource } from '../config/files/json.js';
import type { ServerInput } from '../config/schema.js';
import { expandHome } from '../config/values/variables.js';
import { isObject } from '../protocol/json/json.js';

export const NEW_CONFIG = '{\n  "mcpServers": {}\n}\n';

export interface ConfigEntry {
  name: string;
  keys: ServerInput;
  path: KeyPath;
  /** Unset for a user-wide server. */
  project: string | undefined;
}

export const documentOf = (file: string): unknown => (existsSync(file) ? readJsonSource(file).value : undefined);

export function entriesOf(file: string): ConfigEntry[] {
  const document = documentOf(file);
  const keysAt = (path: KeyPath): string[] => Object.keys(valueAt(document, path) ?? {});
  const table = (path: KeyPath, project?: string): ConfigEntry[] =>
    keysAt(path).flatMap((name) => {
      const keys = valueAt(document, [...path, name]);
      return isObject(keys) ? { name, keys: keys as ServerInput, path: [...path, name], project } : [];
    });
  const ofProject = (key: string): ConfigEntry[] =>
    table(['projects', key, 'mcpServers'], canonicalPath(expandHome(key)));
  return [...table(['mcpServers']), ...keysAt(['projects']).flatMap(ofProject)];
}

/** The config and the backups hold secrets, and some users keep their whole home folder in git. */
export function prepareHome(): void {
  const home = homeFolder();
  makePrivateFolder(home);
  const ignore = join(home, '.gitignore');
  if (checkoutOf(canonicalPath(home)) && !existsSync(ignore)) writeFileSync(ignore, '*\n');
}
