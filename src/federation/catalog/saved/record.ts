// What all processes know of one server's lists, and the rules for ending and borrowing them. It does no I/O.
//
// The promise: once any process has seen a list outdated, no window is given it.
import type { Handshake, KnownEras } from '../../../protocol/handshake.js';
import type { ListKey } from '../../sharing.js';
import type { Kind } from '../kinds.js';

const MAX_COPIES = 48;
/** A start that confirms a copy is not worth a write if another has just done so. */
const RECHECK_MS = 1000;

export type PartName = Kind | 'instructions';

/** One list, or the instructions. Its text is a document of its own, named by the digest. */
export type Part = {
  digest: string;
  count: number;
  /** Until when a `url` server vouches for it. */
  until?: number;
  /** Set if it may be outdated. It is then given to nobody, and only compared with what the next start finds. */
  doubted?: true;
};

export type Parts = Partial<Record<PartName, Part>>;

/** What the server gave in one folder to one client. */
export type Copy = {
  key: ListKey;
  handshake: Omit<Handshake, 'instructions'>;
  parts: Parts;
  /** When a running server last confirmed it. */
  checkedAt: number;
};

export type ServerRecord = {
  /** The most recently confirmed first. */
  copies: Copy[];
  /** Rises whenever a part is ended. */
  version: number;
  eras: KnownEras;
  asksForRoots: boolean;
  /** Set once two folders, or two clients, have had different lists at the same time. */
  differs: { folder?: true; client?: true };
  /** Where it has failed since it last started, or `*` if it has outlasted a wait. */
  stalled: string[];
  /** When a window last asked it in the background. */
  askedAt: number;
};

export function emptyRecord(): ServerRecord {
  return { copies: [], version: 0, eras: {}, asksForRoots: false, differs: {}, stalled: [], askedAt: 0 };
}

export const namesOf = (parts: Parts): PartName[] => Object.keys(parts) as PartName[];
const trusted = ({ parts }: Copy, name: PartName): Part | undefined => (parts[name]?.doubted ? undefined : parts[name]);
const samePlace = (a: ListKey, b: ListKey): boolean =>
  a.folder === b.folder && a.roots === b.roots && a.account === b.account;
const sameUse = (a: ListKey, b: ListKey): boolean => samePlace(a, b) && a.client === b.client;

/**
 * Takes what a running server has listed, and returns the parts that this shows to have changed. `since` is the
 * record's version when that server started: after a later change, it may be running old code.
 */
export function observe(record: ServerRecord, seen: Copy, since: number): PartName[] {
  const own = record.copies.find(({ key }) => sameUse(key, seen.key));
  const others = record.copies.filter((copy) => copy !== own);
  const parts: Parts = own?.key.build === seen.key.build ? { ...own.parts } : {};
  const changed: PartName[] = [];
  for (const name of namesOf(seen.parts)) {
    const part = seen.parts[name] as Part;
    const isKnown = record.copies.some((copy) => trusted(copy, name)?.digest === part.digest);
    parts[name] = isKnown || since === record.version ? part : { ...part, doubted: true };
    if (own?.parts[name]?.digest === part.digest) continue;
    const isProven = !!own && !!trusted(own, name);
    if (!isProven && isKnown) continue;
    // In a new folder, or for a new client, nothing tells an upgrade from a server that goes by folder or client.
    const isLocal = record.differs.folder && (!isProven || name === 'resources');
    const outdated = others.filter(
      (copy) => (trusted(copy, name) ?? part).digest !== part.digest && (!isLocal || samePlace(copy.key, seen.key)),
    );
    for (const { parts: theirs } of outdated) {
      if (isProven) delete theirs[name];
      else (theirs[name] as Part).doubted = true;
    }
    if (isProven || outdated.length > 0) changed.push(name);
  }
  const isRecent = own && changed.length === 0 && Math.abs(seen.checkedAt - own.checkedAt) < RECHECK_MS;
  const copy = { ...seen, parts, checkedAt: isRecent ? own.checkedAt : seen.checkedAt };
  record.copies = [copy, ...others].slice(0, MAX_COPIES);
  for (const other of others) noteDifference(record, copy, other);
  if (changed.length > 0) record.version++;
  return changed;
}

function noteDifference({ differs }: ServerRecord, a: Copy, b: Copy): void {
  const disagree = (name: PartName): boolean =>
    !!trusted(a, name) && !!trusted(b, name) && a.parts[name]?.digest !== b.parts[name]?.digest;
  if (a.key.build !== b.key.build || !namesOf(a.parts).some(disagree)) return;
  const [inPlace, inClient] = [!samePlace(a.key, b.key), a.key.client !== b.key.client];
  if (inPlace && inClient && (differs.folder || differs.client)) return;
  if (inPlace) differs.folder = true;
  if (inClient) differs.client = true;
}

/** Has the next window of each copy check it. */
export function markDue({ copies }: ServerRecord): void {
  for (const copy of copies) copy.checkedAt = 0;
}

export interface Choice extends Omit<Copy, 'key'> {
  /** Whether any part is another folder's or client's. */
  borrowed: boolean;
}

/** What a connection may be shown without starting its server. */
export function choose(record: ServerRecord, key: ListKey): Choice | undefined {
  const { copies, differs, asksForRoots } = record;
  const alike = copies.filter((copy) => copy.key.build === key.build && copy.key.account === key.account);
  const own = alike.find((copy) => sameUse(copy.key, key));
  const lenders = asksForRoots || differs.folder || differs.client ? [] : alike;
  const sourceOf = (name: PartName): Copy | undefined =>
    own && trusted(own, name) ? own : lenders.find((copy) => lends(copy, name, key, lenders));
  const base = sourceOf('instructions');
  if (!base) return undefined;
  const choice: Choice = { handshake: base.handshake, checkedAt: base.checkedAt, parts: {}, borrowed: false };
  for (const name of new Set(alike.flatMap(({ parts }) => namesOf(parts)))) {
    const source = sourceOf(name);
    if (source) choice.parts[name] = source.parts[name];
    choice.borrowed ||= !!source && source !== own;
  }
  return choice;
}

/** A part passes to another folder once two folders have had it, and likewise for clients. */
function lends(lender: Copy, name: PartName, key: ListKey, copies: Copy[]): boolean {
  const digest = trusted(lender, name)?.digest;
  if (digest === undefined) return false;
  const equal = copies.filter((copy) => trusted(copy, name)?.digest === digest);
  return (['folder', 'client'] as const).every(
    (field) => lender.key[field] === key[field] || equal.some((copy) => copy.key[field] !== lender.key[field]),
  );
}

/** How many items the server should list once it has settled: as many as for this client before, or else for any. */
export function expectedCount({ copies }: ServerRecord, key: ListKey, kind: Kind): number {
  const known = copies.filter((copy) => copy.key.build === key.build && trusted(copy, kind));
  const own = known.filter((copy) => sameUse(copy.key, key));
  const counts = (own.length > 0 ? own : known).map(({ parts }) => parts[kind]?.count ?? 0);
  return counts.length > 0 ? Math.min(...counts) : 0;
}
