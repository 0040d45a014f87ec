import { isObject } from '../../protocol/json/json.js';
import type { KeyPath } from '../checks/diagnostics.js';

export type Keys = Record<string, unknown>;

/** How a client lays out its servers, and what it means by the things that clients spell alike. */
export interface ClientDialect {
  /** `braced` is `${V}`; `bare` adds `$V`; with `none`, a `$` is for the started program to interpret. */
  variables: 'braced' | 'bare' | 'none';
  /** For a client with a syntax of its own: rewrites a value into the proxy's. */
  translate?(this: void, text: string): string;
  /** An unset variable in `env` is passed as empty. */
  emptyInEnv?: true;
  /** The unit of a numeric `timeout`. */
  timeoutUnit?: 'ms' | 's';
  /** Set if the client gives a server more of its own environment than the proxy does by default. */
  inheritEnv?: true | 'no-secrets';
  /** Where it keeps servers; `mcpServers` by default. */
  tables?: KeyPath[];
  /** A table may be a list of entries with a `name`. */
  lists?: true;
  /** A file may be just one entry, which is named after the file. */
  loneEntries?: true;
  /** Entries of one name in several files are merged key by key, so one may be partial. */
  merges?: true;
  /** By dotted path in the client's entry, the key in the flat form that most clients share. */
  moves?: Record<string, string>;
  /** Completes the flat form after the moves. */
  finish?(this: void, keys: Keys): void;
  /** What it sends for a registered OAuth client whose entry names no redirect URI. */
  redirectUri?(this: void, oauth: Keys, url: string): string;
  /** Why only the client can run this entry, if so. */
  unsupported?(this: void, flat: Keys): string | undefined;
}

/** The dialect of one file. */
export interface Dialect extends ClientDialect {
  /** Unset for the proxy's own config, and for a file that nothing identifies. */
  ofClient?: boolean;
  /** The project that the file belongs to, if it is not a user's global one. */
  workspace?: string;
  /** Leaves `${workspaceFolder}` in place of the project's path. */
  relocatable?: boolean;
  /** The folder of the plugin or extension that the file may belong to. */
  pluginRoot?: string;
  /** For an installed plugin of Claude Code: `name@marketplace`. */
  plugin?: string;
}

export function valueAt(document: unknown, path: KeyPath): unknown {
  return path.reduce((parent, key) => (isObject(parent) ? parent[key] : undefined), document);
}

/** The members of the object at `path`, and none if something else stands there. */
export function membersAt(document: unknown, path: KeyPath): [string, unknown][] {
  const value = valueAt(document, path);
  return isObject(value) ? Object.entries(value) : [];
}
