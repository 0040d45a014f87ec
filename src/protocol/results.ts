import { type JsonObject, parse, stringify } from './json.js';

/**
 * A cacheable result, already encoded. The fields that differ by era or by moment are kept apart,
 * so that the same bytes serve every client.
 */
export class EncodedResult {
  constructor(
    /** The result's members, without braces, `_meta` or caching hints. Never empty. */
    readonly members: string | Buffer,
    /** The members of `_meta`, without braces. */
    readonly meta: string,
    readonly ttlMs: number,
    readonly cacheScope: 'public' | 'private',
  ) {}

  /** The result without its caching hints. */
  toText(): string {
    return `{${this.members.toString()}${this.meta && `,"_meta":{${this.meta}}`}}`;
  }
}

export type Result = JsonObject | EncodedResult;

export function encodeMembers(object: JsonObject): string {
  return stringify(object).slice(1, -1);
}

export function joinMembers(first: string, second: string): string {
  return first && second ? `${first},${second}` : first || second;
}

export function decodeResult(result: Result): JsonObject {
  return result instanceof EncodedResult ? (parse(result.toText()) as JsonObject) : result;
}

export function needsInput(result: Result): result is JsonObject & { resultType: 'input_required' } {
  return !(result instanceof EncodedResult) && result.resultType === 'input_required';
}
