// What each client has, in every folder that is known of, and which of its servers cannot move whatever they do.
import { existsSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { checkoutOf, worktreesOf } from '../base/checkout.js';
import { getOrAdd } from '../base/maps.js';
import { canonicalPath } from '../base/paths.js';
import { attempt } from '../base/system-errors.js';
import type { Source } from '../config/checks/diagnostics.js';
import type { Client } from '../config/clients/client.js';
import { guardsOf } from '../config/clients/guards/guards.js';
import { CLIENTS } from '../config/clients/index.js';
import { PROXY_NAME } from '../config/clients/entries.js';
import { readSource } from '../config/import/client-file.js';
import { type ClientView, type FoundServer, viewOf } from '../config/import/view.js';
import type { ServerInput } from '../config/schema.js';
import { reaches } from '../config/sections/selection.js';
import { defaultPrefix, isUsablePrefix } from '../config/sections/servers.js';
import { whyNotWritable } from './changes/changes.js';
import type { GuardFile } from './guards/carry-over.js';
import { proxyLaunch } from './launch.js';
import { isTracked } from './tracked.js';

/** One definition of a server in one client. */
export interface Candidate {
  server: FoundServer;
  /** Its entry in the proxy's config. */
  keys: ServerInput;
  /** The client's files and the projects, for the folders in which it is in effect. */
  files: Set<GuardFile>;
  projects: Set<string>;
  /** For a user-wide server: the projects that switch it off. */
  offIn: string[];
  /** Why it stays in the client. */
  stays: string | undefined;
}

export interface Survey {
  client: Client;
  candidates: Candidate[];
  /** The proxy's entry, if an earlier run has written it. */
  entry: FoundServer | undefined;
  /** The user's file, parsed. */
  userDocument: unknown;
  /** Why the client cannot be given that entry at all. */
  obstacle: string | undefined;
}

export class Surveyor {
  /** The bytes of each file, from before it was parsed. */
  readonly read = new Map<string, Buffer | undefined>();
  readonly #sources = new Map<string, Promise<Source>>();
  readonly #fixed = new Map<string, string>();
  readonly #readers = new Map<string, Set<Client>>();

  async survey(clients: Client[]): Promise<Survey[]> {
    const folders = [undefined, ...knownFolders()];
    const installed = CLIENTS.filter((client) => clients.includes(client) || existsSync(dirname(client.userFile())));
    const views = new Map<Client, ClientView[]>();
    for (const client of installed) views.set(client, await this.#viewsOf(client, folders));
    return clients.map((client) => this.#surveyOf(client, folders, views.get(client) ?? []));
  }

  /** Why `setup` does not edit a file. */
  whyFixed(file: string): string | undefined {
    return (
      getOrAdd(this.#fixed, file, () => (isTracked(file) ? 'git tracks it' : (whyNotWritable(file) ?? ''))) || undefined
    );
  }

  /** A file that cannot be read counts as missing here. Parsing it says what is wrong. */
  note(file: string): void {
    if (!this.read.has(file)) attempt(() => this.read.set(file, undefined).set(file, readFileSync(file)));
  }

  /** Parses each file once, after its bytes were taken. A change in between then refuses the plan. */
  readonly #parse = async (file: string): Promise<Source> => {
    this.note(file);
    return getOrAdd(this.#sources, file, async () => readSource(file));
  };

  async #viewsOf(client: Client, folders: (string | undefined)[]): Promise<ClientView[]> {
    this.note(client.userFile());
    const views: ClientView[] = [];
    for (const folder of folders) {
      const view = await viewOf(client, folder, this.#parse);
      for (const { file } of view.servers) getOrAdd(this.#readers, file, () => new Set()).add(client);
      views.push(view);
    }
    return views;
  }

  #surveyOf(client: Client, folders: (string | undefined)[], views: ClientView[]): Survey {
    const [candidates, files] = [new Map<string, Candidate>(), new Map<string, GuardFile>()];
    const entry = views[0]?.servers.find(({ name }) => name === PROXY_NAME);
    const obstacles: (string | undefined)[] = [];
    for (const [at, view] of views.entries()) {
      const folder = folders[at];
      const here = view.files.map((each) => getOrAdd(files, each.file, () => this.#guardFile(each)));
      const obstacle = this.#obstacleIn(client, view);
      obstacles.push(obstacle);
      for (const server of [...view.servers, ...view.hidden].filter(({ isProxy }) => !isProxy)) {
        const candidate = getOrAdd(candidates, JSON.stringify([server.file, server.path]), () =>
          this.#candidateOf(client, server),
        );
        if (view.hidden.includes(server)) {
          if (server.project !== undefined || folder === undefined) {
            candidate.stays ??= 'another entry of that name takes its place';
          }
        } else if (server.off && server.project === undefined && folder !== undefined) {
          if (!obstacle) candidate.offIn.push(folder);
        } else {
          candidate.stays ??= server.off ?? obstacle ?? whyOtherFilters(client, candidate, server, folder);
          for (const file of here) candidate.files.add(file);
          if (folder !== undefined) candidate.projects.add(folder);
        }
      }
    }
    for (const candidate of candidates.values()) candidate.stays ??= whySpreads(candidate, folders, views);
    const userDocument = files.get(client.userFile())?.document;
    return { client, candidates: [...candidates.values()], entry, userDocument, obstacle: obstacles[0] };
  }

  #guardFile({ file, project, document, managed }: ClientView['files'][number]): GuardFile {
    const whyFixed = (): string | undefined => (managed ? 'it is managed' : this.whyFixed(file));
    return {
      file,
      project,
      document,
      get fixed() {
        return whyFixed();
      },
    };
  }

  /** Why the proxy's entry would not run where `view` was taken, or not as `setup` needs it. */
  #obstacleIn(client: Client, view: ClientView): string | undefined {
    const launch = proxyLaunch(['serve', '--client', client.id]);
    const other = view.servers.find(({ name }) => name === PROXY_NAME);
    if (other && (other.project !== undefined || !isOwnEntry(other))) {
      return `${other.file} has an entry "${PROXY_NAME}" that setup did not write`;
    }
    if (other?.off) return `the entry "${PROXY_NAME}" is switched off`;
    // A file that cannot be read may hold a guard.
    const [unreadable] = view.unreadable;
    if (unreadable) return `a file of the client cannot be read: ${unreadable}`;
    const fixed = this.whyFixed(client.userFile());
    if (fixed) return `${client.userFile()} cannot take the proxy's entry: ${fixed}`;
    return view.admits(PROXY_NAME, { ...launch })
      ? undefined
      : `the client's settings would not let the proxy start. To allow "${PROXY_NAME}" there is to allow every server behind it`;
  }

  #candidateOf(client: Client, server: FoundServer): Candidate {
    const keys = guardsOf(client).rulesDeny ? server.keys : { ...server.keys, ...server.restricted };
    const stays = server.unsupported ?? this.#whyImmovable(client, server);
    return { server, keys, files: new Set(), projects: new Set(), offIn: [], stays };
  }

  #whyImmovable(client: Client, { name, file, path, project }: FoundServer): string | undefined {
    if (path.length === 0) return `it is all that ${file} holds`;
    if (!isUsablePrefix(defaultPrefix(name))) return 'its name has no ASCII letter or digit to make a prefix from';
    const fixed = this.whyFixed(file);
    if (fixed) return `${file} is not changed, since ${fixed}`;
    const other = [...(this.#readers.get(file) ?? [])].find((reader) => reader !== client);
    if (other) return `${other.name} reads ${file} too`;
    if (project !== undefined && !client.startsInProject) {
      return `${client.name} does not tell the proxy which project is open`;
    }
    return undefined;
  }
}

const isOwnEntry = ({ isProxy, keys }: FoundServer): boolean => isProxy && !!keys.args?.includes('--client');

/** The proxy would also have a project's server in a repository inside that project, for example. */
function whySpreads(
  { server, projects }: Candidate,
  folders: (string | undefined)[],
  views: ClientView[],
): string | undefined {
  const { project, scope, name } = server;
  if (project === undefined) return undefined;
  const gains = folders.find(
    (folder, at) =>
      folder !== undefined &&
      !projects.has(folder) &&
      reaches(project, scope, folder) &&
      !views[at]?.servers.some((other) => other.name === name && other.project !== undefined),
  );
  return gains && `behind the proxy it would also be on in ${gains}`;
}

/** An entry in the proxy's config has the same filters in every folder. */
function whyOtherFilters(
  client: Client,
  candidate: Candidate,
  here: FoundServer,
  folder: string | undefined,
): string | undefined {
  const isSame = guardsOf(client).rulesDeny || isDeepStrictEqual(candidate.server.restricted, here.restricted);
  return isSame ? undefined : `it has other tools in ${folder} than elsewhere`;
}

/** The current folder and those that any client has recorded, with their repositories' worktrees. */
function knownFolders(): string[] {
  const recorded = [process.cwd(), ...CLIENTS.flatMap((client) => client.knownProjects())].map(canonicalPath);
  // A folder that is gone, or closed to the user, has no window.
  const canEnter = (folder: string): boolean => existsSync(`${folder}/.`);
  const all = recorded.filter(canEnter).flatMap((folder) => {
    const checkout = checkoutOf(folder);
    return checkout ? [checkout.main, ...worktreesOf(checkout), folder] : folder;
  });
  return [...new Set(all)].filter(canEnter);
}
