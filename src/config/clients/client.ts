import type { KeyPath } from '../checks/diagnostics.js';
import type { ClientDialect, Keys } from '../dialects/dialect.js';
import type { ServerEntry } from '../dialects/entry.js';
import type { SwitchReader } from '../dialects/switches.js';
import type { ServerInput } from '../schema.js';
import type { Guards } from './guards/guards.js';

/**
 * Where a project's file applies: in the whole `repository` with its worktrees, in the `checkout`'s folder that holds
 * it and below, or only in that very `folder`.
 */
export type ProjectScope = 'repository' | 'checkout' | 'folder';

/** A file that a client reads if it exists. */
export interface Location {
  file: string;
  /** `settings` holds servers, and lists that switch off those of the client's other files. */
  holds: 'servers' | 'settings' | 'switches';
  /** Unset for a user-wide file. */
  project?: string;
  /** Where it differs from the client's `projectScope`. */
  scope?: ProjectScope;
  /** An administrator's file. */
  managed?: true;
  /** While it exists, the client starts no server from another file. */
  exclusive?: true;
  /** It is another client's file, which this one reads too. */
  borrowed?: true;
  /** It belongs to a second installation, such as a preview build. */
  otherInstall?: true;
  /** For a file in a format of its own. */
  read?: SwitchReader;
}

export interface ParsedFile extends Location {
  document: unknown;
}

export interface Launch {
  command: string;
  args: string[];
  env?: Record<string, string>;
}

/** Environment variables by name, each with the id of the VS Code input that it replaces, if any. */
export type Variables = Map<string, string | undefined>;

/** The proxy's entry and its place in a client's file. If a list stands at `path`, the entry is appended to it. */
export interface ProxyEntry {
  path: KeyPath;
  value: object;
}

/** All that is particular to one MCP client. Its functions read the environment when they are called. */
export interface Client {
  id: string;
  name: string;
  /** What shows that a file is this client's: its path, or else dotted keys that no other client has. */
  signature: { path?: RegExp; keys?: string[]; matches?(this: void, document: Keys, file: string): boolean };
  dialect: ClientDialect;
  /** Top-level keys that mean something else to it than to the proxy. */
  ownKeys?: string[];

  /** What it reads when opened in `folder`, or outside any project. A later file's server replaces an earlier one's. */
  locations(this: void, folder: string | undefined): Location[];
  /** Its switches that lie in `folder` beside a file of servers, for one outside the usual places. */
  beside?(this: void, folder: string): Location[];
  /** Where a user-wide entry goes: the existing file, if there is one. */
  userFile(this: void): string;
  projectScope: ProjectScope;
  /** If the user's file keeps private servers under `projects`: the key for `folder`. Their scope is `repository`. */
  privateProject?(this: void, folder: string): string;
  /** The folders that it has recorded. They may no longer exist. */
  knownProjects(this: void): string[];
  /** It starts a user-wide program in the folder that the user works in. */
  startsInProject: boolean;

  /** Replaces the reader of the lists that most clients share. */
  switches?: SwitchReader;
  /** Set if some of its switches cannot be read: what the user should check. */
  switchesUnread?: string;
  /** Why it ignores a project's files, if so. */
  whyUntrusted?(this: void, project: string, files: ParsedFile[]): string | undefined;
  /** Why it holds back a server of a project's file, if so. */
  whyUnapproved?(this: void, entry: ServerEntry, folder: string, files: ParsedFile[]): string | undefined;
  /** The time limit that a file sets for calls to all servers without their own. */
  callTimeout?(this: void, document: unknown): string | undefined;

  /** Unset for a client that keeps approvals in a server's entry, or in no file. */
  guards?: Guards;
  /** It keeps its state in the user's file, and so rewrites that all the time. */
  rewritesUserFile?: true;

  /** The entry that starts the proxy, passes `variables` on and waits long enough for `servers`. */
  entry(this: void, launch: Launch, variables: Variables, servers: ServerInput[]): ProxyEntry;
  /** Its tables are lists, so the `path` of its entry ends in one. */
  appendsEntry?: true;
  /** What else the user must see to once the proxy stands in for the servers. */
  caution?: string;
}
