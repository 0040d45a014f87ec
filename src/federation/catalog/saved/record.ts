// What all processes know of one server's lists, and the rules for ending and borrowing them. It does no I/O.
//
// The promise: once any process has seen a list outdated, no window is given it.
import type { Handshake, KnownEras } from '../../../protocol/handshake.js';
import type { ListKey } from '../../sharing.js';
import type { Kind } from '../kinds.js';

const MAX_COPIES = 48;
const MAX_STALLED = 16;
const EVERYWHERE = '*';
/** A start that confirms a copy is not worth a write if another has just done so. */
const RECHECK_MS = 1000;

export type PartName = Kind | 'instructions';

/** One list, or the instructions. Its text is a document of its own, named by the digest. */
export type Part = {
  digest: string;
  /** Of its items. A part from a run that may be of old code keeps the count before it, if that is higher. */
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
  /** Rises whenever a part is ended, or a new one is taken. */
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
 * record's version when that server was launched: after a later change, it may be running old code.
 */
export function observe(record: ServerRecord, seen: Copy, since: number): PartName[] {
  const own = record.copies.find(({ key }) => sameUse(key, seen.key));
  const others = record.copies.filter((copy) => copy !== own);
  const parts: Parts = own?.key.build === seen.key.build ? { ...own.parts } : {};
  const changed: PartName[] = [];
  const isCurrent = since === record.version;
  let hasNews = false;
  for (const name of namesOf(seen.parts)) {
    const part = seen.parts[name] as Part;
    const has = (copy: Copy | undefined): boolean => !!copy && trusted(copy, name)?.digest === part.digest;
    const isKnown = record.copies.some(has);
    // Where lists differ, another copy may have outlived an upgrade, and so confirms nothing.
    const isConfirmed = record.differs.folder || record.differs.client ? has(own) : isKnown;
    const count = Math.max(part.count, parts[name]?.count ?? 0);
    parts[name] = isCurrent || isConfirmed ? part : { ...part, count, doubted: true };
    hasNews ||= isCurrent && !isConfirmed;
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
  if (changed.length > 0 || hasNews) record.version++;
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

/** A failure may be due to the folder or the code, and says nothing of others. */
const placeOf = ({ folder, account, credentials, build }: ListKey): string => folder + account + credentials + build;

/** The server has failed for `key`. Without one, it has outlasted a wait. */
export function noteStall(record: ServerRecord, key?: ListKey): void {
  const where = key ? placeOf(key) : EVERYWHERE;
  if (!record.stalled.includes(where)) record.stalled = [where, ...record.stalled].slice(0, MAX_STALLED);
}

export function endStall(record: ServerRecord, key: ListKey): void {
  record.stalled = record.stalled.filter((where) => where !== EVERYWHERE && where !== placeOf(key));
}

export function isStalled({ stalled }: ServerRecord, key: ListKey): boolean {
  return stalled.includes(EVERYWHERE) || stalled.includes(placeOf(key));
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
  if (digest === undefined || (lender.key.credentials && lender.key.credentials !== key.credentials)) return false;
  const equal = copies.filter((copy) => trusted(copy, name)?.digest === digest);
  return (['folder', 'client'] as const).every(
    (field) => lender.key[field] === key[field] || equal.some((copy) => copy.key[field] !== lender.key[field]),
  );
}

/** How many items the server should list once it has settled. A doubted list is still a guide to that. */
export function expectedCount({ copies, differs }: ServerRecord, key: ListKey, kind: Kind): number {
  const least = (some: Copy[]): number | undefined =>
    some.length > 0 ? Math.min(...some.map(({ parts }) => parts[kind]?.count ?? 0)) : undefined;
  const known = copies.filter((copy) => copy.key.build === key.build && copy.parts[kind]);
  const current = known.filter((copy) => trusted(copy, kind));
  // A server may start before its client has named any roots.
  const own = known.filter((copy) => sameUse({ ...copy.key, roots: key.roots && copy.key.roots }, key));
  const anywhere = least(current) ?? least(known) ?? 0;
  const isGuide = differs.folder || differs.client || own.some((copy) => current.includes(copy));
  return isGuide ? (least(own) ?? anywhere) : Math.max(least(own) ?? 0, anywhere);
}
