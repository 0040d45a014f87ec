// What the schedules read and write on two servers, `m` and `n`, which serve the same data.
import type { Received } from './process.js';

export const TTL = 200_000;
/** The `ttlMs` of an answer that its server marks `public`. */
export const PUBLIC_TTL = 20_000;

export interface Subject {
  server: string;
  kind: 'resources' | 'tools' | 'prompts';
  target: string;
  args?: object;
  /** The resource that it is, or links to. */
  uri?: string;
  keep?: true;
  /** A modern server marks it `public`. */
  public?: true;
  /** Which calls of `edit` touch it: those of this id, or all. */
  edit?: number | 'all';
}

export const SUBJECTS: Subject[] = [
  { server: 'm', kind: 'resources', target: 'a://1', uri: 'a://1', edit: 1 },
  { server: 'm', kind: 'resources', target: 'a://2', uri: 'a://2', edit: 2, public: true },
  { server: 'n', kind: 'resources', target: 'a://1', uri: 'a://1', edit: 1, public: true },
  { server: 'm', kind: 'resources', target: 'keep://1', uri: 'keep://1', edit: 1, keep: true, public: true },
  { server: 'm', kind: 'tools', target: 'find', args: { id: 1 }, edit: 'all' },
  { server: 'm', kind: 'tools', target: 'find', args: { id: '1' }, edit: 'all' },
  { server: 'n', kind: 'tools', target: 'find', args: { id: 1 } },
  { server: 'm', kind: 'tools', target: 'open', args: {}, uri: 'a://1', edit: 1 },
  { server: 'n', kind: 'prompts', target: 'greet', args: {}, edit: 'all' },
];

export const CALLS: { server: string; tool: string; id?: number }[] = [
  { server: 'm', tool: 'save' },
  { server: 'n', tool: 'save' },
  { server: 'm', tool: 'edit', id: 1 },
  { server: 'm', tool: 'edit', id: 2 },
  { server: 'm', tool: 'edit' },
  { server: 'm', tool: 'click' },
];

export const RULES = [
  { match: 'keep://*', ttl: `${TTL}ms`, keepOnWrite: true },
  { match: 'a://*', tools: ['*'], prompts: ['*'], ttl: `${TTL}ms` },
];

/** What `m` declares. */
export const WRITES = {
  edit: { resources: ['a://{id}', 'keep://{id}', 'mcp://n/a://{id}'], tools: ['find'], prompts: ['n__greet'] },
  click: {},
};

export function subjectOf({ process, params }: Received): Subject {
  const asked = JSON.stringify([process.server, params.uri ?? params.name, params.arguments]);
  return SUBJECTS.find(({ server, target, args }) => JSON.stringify([server, target, args]) === asked)!;
}

/** For whom a write ends the answers about `subject`. */
export function reach(
  { process, params }: Received,
  { server, keep, edit }: Subject,
): 'everyone' | 'its caller' | 'nobody' {
  if (params.name === 'save' && !keep) return process.server === server ? 'everyone' : 'its caller';
  const edited =
    params.name === 'edit' && edit !== undefined && (edit === 'all' || (params.arguments.id ?? edit) === edit);
  return edited ? 'everyone' : 'nobody';
}
