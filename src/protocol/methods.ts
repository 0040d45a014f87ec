import { asString, type JsonObject } from './json/json.js';
import { type Era, Extension, type Topic } from './vocabulary.js';

/** What the proxy knows of a request's method. */
export interface Method {
  /** The clients that may send it. With none, it is for the proxy's own pages. */
  eras: readonly Era[];
  /** The parameter that names what it is about, where `Mcp-Name` repeats that. */
  target?: 'name' | 'uri' | 'taskId';
  /** The list that its target belongs to. */
  kind?: Topic;
  /** The list that describes its target, where that decides how it is sent. */
  listedIn?: 'tools' | 'prompts' | 'events';
  /** `runs` is a tool's work: it has no default time limit, and may go on after it was cancelled. */
  effect: 'none' | 'runs';
  /** One of the `streams` brings notifications until it is cancelled, so it has no time limit and waits for no slot. */
  queue: 'tools' | 'reads' | 'subscriptions' | 'streams';
  /** Whether it is sent again when the connection was lost while it ran. */
  retry: boolean;
  /** Whether a modern client may be asked for input during it. */
  mayAsk?: true;
  /** Whether a modern client's result has `ttlMs` and `cacheScope`. */
  cacheHints?: true;
  /** What a modern client must have declared. */
  extension?: string;
}

const BOTH: Method = { eras: ['legacy', 'modern'], effect: 'none', queue: 'reads', retry: true };
const LEGACY: Method = { ...BOTH, eras: ['legacy'] };
const MODERN: Method = { ...BOTH, eras: ['modern'] };
const RUNS_TOOL = { effect: 'runs', queue: 'tools', retry: false } as const;
const ABOUT_TASK = { target: 'taskId', retry: false, extension: Extension.tasks } as const;

const TABLE = {
  initialize: LEGACY,
  ping: LEGACY,
  'logging/setLevel': LEGACY,
  'server/discover': { ...MODERN, cacheHints: true },
  'tools/list': { ...BOTH, cacheHints: true },
  'tools/call': { ...BOTH, ...RUNS_TOOL, target: 'name', kind: 'tools', listedIn: 'tools', mayAsk: true },
  'prompts/list': { ...BOTH, cacheHints: true },
  'prompts/get': { ...BOTH, target: 'name', kind: 'prompts', listedIn: 'prompts', mayAsk: true },
  'resources/list': { ...BOTH, cacheHints: true },
  'resources/templates/list': { ...BOTH, cacheHints: true },
  'resources/read': { ...BOTH, target: 'uri', kind: 'resources', mayAsk: true, cacheHints: true },
  'resources/subscribe': { ...LEGACY, target: 'uri', queue: 'subscriptions' },
  'resources/unsubscribe': { ...LEGACY, target: 'uri', queue: 'subscriptions' },
  'resources/directory/read': { ...BOTH, cacheHints: true },
  'skills/list': { ...BOTH, cacheHints: true },
  'skills/get': { ...BOTH, cacheHints: true },
  'events/list': MODERN,
  'events/poll': { ...MODERN, target: 'name', listedIn: 'events' },
  'events/stream': { ...MODERN, target: 'name', listedIn: 'events', queue: 'streams', retry: false },
  'events/subscribe': { ...MODERN, target: 'name' },
  'events/unsubscribe': { ...MODERN, target: 'name' },
  'subscriptions/listen': { ...MODERN, queue: 'streams' },
  'completion/complete': BOTH,
  'tasks/list': { ...LEGACY, retry: false },
  'tasks/get': { ...BOTH, ...ABOUT_TASK },
  'tasks/cancel': { ...BOTH, ...ABOUT_TASK },
  'tasks/update': { ...MODERN, ...ABOUT_TASK },
  'tasks/result': { ...LEGACY, ...ABOUT_TASK, ...RUNS_TOOL },
  'mcp-federate/search': { ...BOTH, eras: [] },
} satisfies Record<string, Method>;

export type MethodName = keyof typeof TABLE;
export const METHODS: ReadonlyMap<string, Method> = new Map(Object.entries(TABLE));

const UNKNOWN: Method = { ...BOTH, ...RUNS_TOOL };

/** A method that is not in the table may do anything. */
export function methodOf(name: string): Method {
  return METHODS.get(name) ?? UNKNOWN;
}

/** What a request is about, and so the value of its `Mcp-Name` header. */
export function targetOf(name: string, params: JsonObject): string | undefined {
  const { target } = methodOf(name);
  return target && asString(params[target]);
}

/** For metrics and traces, whose labels must not be a client's to choose. */
export function methodLabel(name: string): string {
  return METHODS.has(name) ? name : 'other';
}
