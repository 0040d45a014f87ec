import type { Topic } from '../../protocol/vocabulary.js';

/** The four lists, each named after the field of its result. */
export const KINDS = {
  tools: { method: 'tools/list', topic: 'tools', id: 'name' },
  prompts: { method: 'prompts/list', topic: 'prompts', id: 'name' },
  resources: { method: 'resources/list', topic: 'resources', id: 'uri' },
  resourceTemplates: { method: 'resources/templates/list', topic: 'resources', id: 'uriTemplate' },
} as const satisfies Record<string, { method: string; topic: Topic; id: string }>;

export type Kind = keyof typeof KINDS;
export const ALL_KINDS = Object.keys(KINDS) as Kind[];
