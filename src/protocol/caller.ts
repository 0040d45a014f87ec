/** Who is asking: a token, a JWT subject, or the operator when authentication is off. */
export interface Caller {
  name: string;
  /** Stays the same when its grants are edited. Empty for the operator. */
  id: string;
  /** Callers with the same partition may share private state. It covers the identity and what it was granted. */
  partition: string;
  /** The caller may use whatever one of these allows. Unset, everything. */
  grants?: Grant[];
  /** Narrows what it may use. It stays the same caller, with the same entries and connections. */
  profile?: CallerProfile;
  /** The JWT that it presented last. A function, so that no log or page can show it by accident. */
  jwt?: () => string;
}

export interface CallerProfile {
  readonly name: string;
  /** Replaced by a reload. */
  rules: ProfileRules;
}

export interface ProfileRules extends Reach {
  toolSearch?: ToolSearch;
  /** `over` is in bytes. */
  largeResults?: boolean | { over?: number };
}

/** `pin` has globs for the tools that stay listed. */
export type ToolSearch = boolean | { pin: string[] };

export const OPERATOR: Caller = { name: 'operator', id: '', partition: '' };

/** Whether it may see and do what concerns all callers. */
export const isAdmin = ({ grants }: Caller): boolean => !grants || grants.some(({ admin }) => admin);

/** Whom a session, a task or a waiting call belongs to. Used under another profile, it would get past that one's rules. */
export function holderOf({ partition, profile }: Caller): string {
  return profile ? `${partition}/${profile.name}` : partition;
}

/** For work that takes several turns, and must go by one set of rules throughout. */
export function withPresentRules(caller: Caller): Caller {
  return caller.profile ? { ...caller, profile: { ...caller.profile } } : caller;
}

/** What may be used, of all servers. */
export interface Reach {
  /** Server names; all when unset. */
  servers?: string[];
  allow: Patterns;
  deny: Patterns;
}

/** What a client or a JWT scope may use. */
export interface Grant extends Reach {
  admin: boolean;
  rateLimit?: Rate;
  /** By server name: headers (names in lower case) sent to that upstream for this client. */
  headers: Record<string, Record<string, string>>;
}

/** So many requests in so many seconds. */
export interface Rate {
  count: number;
  seconds: number;
}

/** Globs by kind. In `allow`, a missing kind allows everything and an empty list nothing. */
export interface Patterns {
  resources?: string[];
  tools?: string[];
  prompts?: string[];
}
