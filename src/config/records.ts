import type { KeyPath } from './findings.js';

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function valueAt(document: unknown, path: KeyPath): unknown {
  return path.reduce((parent, key) => (isRecord(parent) ? parent[key] : undefined), document);
}
