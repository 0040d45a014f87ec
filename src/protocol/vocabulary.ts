import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';

const FIRST_MODERN = '2026-07-28';
/** The modern revision that the proxy speaks. */
export const MODERN = FIRST_MODERN;
export const NEWEST_LEGACY = '2025-11-25';
export const LEGACY_REVISIONS: readonly string[] = [NEWEST_LEGACY, '2025-06-18', '2025-03-26', '2024-11-05'];

export type Era = 'legacy' | 'modern';

/** Revisions are dates. Every one from the first modern revision on is stateless, also those that are yet to come. */
export function eraOf(revision: unknown): Era {
  if (revision === FIRST_MODERN) return 'modern';
  const isLater = typeof revision === 'string' && revision > FIRST_MODERN && /^\d{4}-\d\d-\d\d$/.test(revision);
  return isLater ? 'modern' : 'legacy';
}

export const Meta = {
  protocolVersion: 'io.modelcontextprotocol/protocolVersion',
  clientInfo: 'io.modelcontextprotocol/clientInfo',
  clientCapabilities: 'io.modelcontextprotocol/clientCapabilities',
  logLevel: 'io.modelcontextprotocol/logLevel',
  serverInfo: 'io.modelcontextprotocol/serverInfo',
  subscriptionId: 'io.modelcontextprotocol/subscriptionId',
  relatedTask: 'io.modelcontextprotocol/related-task',
  cache: 'mcp-federate/cache',
  /** On lists sent to another proxy: the instances that the list has passed through. */
  via: 'mcp-federate/via',
} as const;

export const Extension = {
  apps: 'io.modelcontextprotocol/ui',
  tasks: 'io.modelcontextprotocol/tasks',
  skills: 'io.modelcontextprotocol/skills',
  events: 'io.modelcontextprotocol/events',
} as const;

/** The names of the tools that the proxy answers itself. */
export const BuiltIn = {
  findResources: 'find_resources',
  readResource: 'read_resource',
  findTools: 'find_tools',
  callReadOnlyTool: 'call_read_only_tool',
  callTool: 'call_tool',
  failingServers: 'failing_servers',
} as const;

/** Begins the URIs of the resources that the proxy serves itself. */
export const OWN_SCHEME = 'mcp-federate://';

/** What can change and be announced. Templates are announced with the resources. */
export const TOPICS = ['tools', 'prompts', 'resources'] as const;
export type Topic = (typeof TOPICS)[number];

export const LOG_LEVELS = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export function isLogLevel(value: unknown): value is LogLevel {
  return LOG_LEVELS.includes(value as LogLevel);
}

export function reaches(level: unknown, threshold: LogLevel | undefined): boolean {
  return threshold !== undefined && LOG_LEVELS.indexOf(level as LogLevel) >= LOG_LEVELS.indexOf(threshold);
}

const { name, version } = createRequire(import.meta.url)('../../package.json') as { name: string; version: string };
export const PRODUCT = { name, version };

/** How a federation introduces itself to upstreams. `instance` lets it recognise itself at the end of a loop. */
export type Identity = typeof PRODUCT & { instance: string };

export function newIdentity(): Identity {
  return { ...PRODUCT, instance: randomUUID() };
}
