import { resolve } from 'node:path';
import { checkoutOf } from '../../base/checkout.js';
import type { KeyPath } from '../checks/diagnostics.js';
import type { Client, ProjectScope } from '../clients/client.js';
import type { ServerInput } from '../schema.js';
import type { FileContext } from './client-file.js';
import { isTheProxy, relocatableKeys } from './portable.js';
import { fileAgainst, readClient, restrict, whyAllOff, type Definition } from './reading.js';

/** What a client has when it is opened in one folder. */
export interface ClientView {
  /** One for each name: the one in effect, also if it is off. */
  servers: FoundServer[];
  /** The definitions that one of those replaces or is merged onto. */
  hidden: FoundServer[];
  /** Every file of the client that was read there, parsed as written. */
  files: { file: string; project?: string; managed: boolean; document: unknown }[];
  /** The files and entries that could not be read. */
  problems: string[];
  /** Those of them that concern a whole file. */
  unreadable: string[];
  /** Whether the client would start a user-wide entry of this name here. `keys` are the client's. */
  admits(this: void, name: string, keys: Record<string, unknown>): boolean;
}

export interface FoundServer {
  name: string;
  file: string;
  path: KeyPath;
  /** In the client's keys, after any merging. */
  written: Record<string, unknown>;
  /** Unset for a user-wide server, as is `scope`. */
  project?: string;
  scope?: ProjectScope;
  /** With only the entry's own filters. In a project's, relative paths start from the project, `${workspaceFolder}`. */
  keys: ServerInput;
  /** The entry's own filters, and what the client's other lists and files deny. */
  restricted: Pick<ServerInput, 'allow' | 'deny'>;
  /** Why it does not run there. */
  off?: string;
  /** Why the proxy cannot run it as the client would. */
  unsupported?: string;
  isProxy: boolean;
}

/** Outside a repository, what a client keeps for a folder does not hold in the folders below it. */
export const privateScope = (project: string): ProjectScope => (checkoutOf(project) ? 'repository' : 'folder');

/** `folder` is unset for a client that is opened outside any project. */
export async function viewOf(
  client: Client,
  folder: string | undefined,
  read?: FileContext['read'],
): Promise<ClientView> {
  const context = { client, folder: folder && resolve(folder), relocatable: true, read };
  const locations = client.locations(context.folder).filter(({ otherInstall }) => !otherInstall);
  const reading = await readClient(locations, context);
  const trusted = reading.files.filter((file) => !reading.untrusted.has(file));
  const definitions = reading.definitions.filter(({ entry }) => !entry.ofOtherProject);

  const describe = ({ entry, file, ignored }: Definition): FoundServer => {
    const { keys, off } = restrict(entry, trusted);
    const { allow, deny } = keys as ServerInput;
    const project = entry.workspace && resolve(entry.workspace);
    const asksUser = /(?<!\$)\$\{(input|config|command|workspaceFolder):[^{}]+\}/.exec(JSON.stringify(entry.keys))?.[0];
    return {
      name: entry.name,
      file: file.file,
      path: entry.locate([]),
      written: entry.written,
      ...(project && { project, scope: entry.isPrivate ? privateScope(project) : (file.scope ?? client.projectScope) }),
      keys: relocatableKeys(entry, file, client),
      restricted: { ...(allow && { allow }), ...(deny && { deny }) },
      off: ignored ?? off ?? whyAllOff(reading, file),
      unsupported: entry.flaws[0] ?? entry.unsupported ?? (asksUser && `only the client knows ${asksUser}`),
      isProxy: isTheProxy(entry),
    };
  };

  return {
    servers: definitions.filter(({ hiddenBy }) => !hiddenBy).map(describe),
    hidden: definitions.filter(({ hiddenBy }) => hiddenBy).map(describe),
    files: reading.parsed.map(({ file, project, managed = false, document }) => ({ file, project, managed, document })),
    problems: [
      ...reading.unreadable.flatMap(({ problems }) => problems),
      ...definitions.flatMap(({ entry }) => entry.flaws),
    ],
    unreadable: reading.unreadable.flatMap(({ problems }) => problems),
    admits: (name, written) => !fileAgainst(name, written, client, trusted) && !whyAllOff(reading),
  };
}
