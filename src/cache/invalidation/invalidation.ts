import { anyGlob, glob } from '../../base/glob.js';
import { percentDecoded, related, type UriPath, uriPath } from '../../base/uri-tree.js';
import type { Topic } from '../../protocol/vocabulary.js';
import type { Answer } from '../entries/answer.js';
import { contradicts, type Digests } from './digests.js';

/** Globs over what a write may change. */
export type Touched = Record<Topic, string[]>;

/**
 * An event that removes entries before they expire. It is also a record of the journal, version 1.
 * `touched` and `kind` only narrow it, so a reader that ignores them is still right. An unknown cause ends every entry.
 */
export type Invalidation =
  | { cause: 'update'; uri: string }
  /** `addressed` names the servers of the writer's config, each of which has been sent what `touched` means for it. */
  | { cause: 'write'; touched?: Touched; addressed?: string }
  | { cause: 'list-changed'; kind?: Topic }
  | { cause: 'manifest'; digests: Digests }
  | { cause: 'gap' }
  | { cause: 'purge'; glob: string };

export const PURGE_ALL: Invalidation = { cause: 'purge', glob: '*' };

/** What was asked for. */
export interface Subject {
  kind: Topic;
  /** The server's own URI or name. */
  target: string;
  /** A tool's or prompt's name as clients see it. */
  exposed?: string;
}

/** What invalidations are matched against, for an entry or a pending fetch. */
export interface Tags extends Subject {
  /** The server's own URIs of the resources that the answer depends on. */
  uris: readonly string[];
  keepOnWrite: boolean;
  /** The connection that it was fetched on. What came from a shared store has none. */
  origin?: object;
  /** Unset while the fetch is pending. */
  answer?: Answer;
}

export type Matcher = (tags: Tags) => boolean;

/** Servers may spell an updated URI otherwise than it was read. Invalidating too much is harmless, so spelling is ignored. */
export function loosePath(uri: string): UriPath {
  return uriPath(loosely(uri));
}

const loosely = (uri: string): string => percentDecoded(uri).toLowerCase();

/** The paths at or below which all URIs lie that the glob of a write matches. */
export function pathsOf(pattern: string): UriPath[] {
  return spellings(pattern).map((spelling) => uriPath(spelling.replace(/[^/?#]*\*.*/s, '')));
}

/** An argument in a glob may be in the URI raw or percent-encoded, and may itself look encoded. */
function spellings(uri: string): string[] {
  return [...new Set([uri.toLowerCase(), loosely(uri)])];
}

/** The names that a purge finds an entry by: as the server has them, and as clients see them. */
export function namesOf(tags: Omit<Tags, 'keepOnWrite'>, qualify: (uri: string) => string): string[] {
  const { kind, target, exposed = target, uris } = tags;
  return [...uris, ...uris.map(qualify), ...(kind === 'resources' ? [] : [target, exposed])];
}

export function invalidates(invalidation: Invalidation, qualify: (uri: string) => string): Matcher {
  switch (invalidation.cause) {
    case 'update': {
      const updated = loosePath(invalidation.uri);
      return ({ uris }) => uris.some((uri) => related(loosePath(uri), updated));
    }
    case 'purge': {
      const matches = glob(invalidation.glob);
      return (tags) => namesOf(tags, qualify).some(matches);
    }
    case 'manifest': {
      const differs = contradicts(invalidation.digests);
      return ({ kind, uris, answer }) => kind === 'resources' && differs(uris, answer);
    }
    case 'write':
      return touches(invalidation.touched);
    case 'list-changed':
      // Other resources mean other data, which tools and prompts draw on too.
      return ({ kind }) => kind === invalidation.kind || (invalidation.kind ?? 'resources') === 'resources';
    default:
      return () => true;
  }
}

const unlessKept: Matcher = ({ keepOnWrite }) => !keepOnWrite;

/** What a write is declared to touch ends even under `keepOnWrite`. */
export function touches(touched: Touched | undefined): Matcher {
  if (!touched) return unlessKept;
  const matchesUri = anyGlob(touched.resources.flatMap(spellings));
  const matchesName = { tools: anyGlob(touched.tools), prompts: anyGlob(touched.prompts) };
  return ({ kind, target, exposed = target, uris }) =>
    uris.some((uri) => matchesUri(loosely(uri))) || (kind !== 'resources' && [target, exposed].some(matchesName[kind]));
}

/** An invalidation that ends at least as much, and can be written down. `redact` puts `*` in the place of secrets. */
export function withoutSecrets(invalidation: Invalidation, redact: (text: string) => string): Invalidation {
  if (invalidation.cause === 'update') return redact(invalidation.uri) === invalidation.uri ? invalidation : PURGE_ALL;
  if (invalidation.cause === 'manifest') {
    return invalidation.digests.every(([uri]) => redact(uri) === uri) ? invalidation : PURGE_ALL;
  }
  if (invalidation.cause === 'purge') return { ...invalidation, glob: redact(invalidation.glob) };
  if (invalidation.cause !== 'write' || !invalidation.touched) return invalidation;
  return { cause: 'write', touched: mapTouched(invalidation.touched, (pattern) => [redact(pattern)]) };
}

export function mapTouched(touched: Partial<Touched>, change: (pattern: string, kind: Topic) => string[]): Touched {
  const of = (kind: Topic): string[] => touched[kind]?.flatMap((pattern) => change(pattern, kind)) ?? [];
  return { resources: of('resources'), tools: of('tools'), prompts: of('prompts') };
}
