// The two tools that stand for all others. `pipeline/unwrap.ts` turns a call of one into the call that it names.
import { invalidParams } from '../../../protocol/errors.js';
import { asObject, asString, type Json, type JsonObject, parse } from '../../../protocol/json/json.js';
import { BuiltIn } from '../../../protocol/vocabulary.js';
import type { BuiltInTool } from './tool.js';

const USAGE =
  'This takes only "name", a tool from find_tools, and "arguments", an object with all of that tool\'s arguments';

function wrapper(name: string, description: string, annotations: JsonObject): BuiltInTool {
  // Roo Code rewrites an object without `properties` so that it admits nothing, which leaves its model the string.
  const anyOf = [{ type: 'object', additionalProperties: true }, { type: 'string' }];
  const properties = {
    name: { type: 'string' },
    arguments: { anyOf, description: 'An object, or its JSON as a string.' },
  };
  return {
    definition: { name, description, inputSchema: { type: 'object', properties, required: ['name'] }, annotations },
    // Only a call that could not be unwrapped gets here.
    run: () => Promise.reject(invalidParams(USAGE)),
  };
}

export const callReadOnlyTool = wrapper(
  BuiltIn.callReadOnlyTool,
  'Runs a tool that find_tools marks "readOnly", by its full name and with its arguments. It refuses any other.',
  { readOnlyHint: true },
);

export const callAnyTool = wrapper(
  BuiltIn.callTool,
  'Runs any tool from find_tools, by its full name and with its arguments. It may change or delete data.',
  { readOnlyHint: false, destructiveHint: true },
);

/** A client asks its user before each call of such a tool, which it can do only under the tool's own name. */
export function demandsApproval(tool: JsonObject): boolean {
  return asObject(tool._meta)?.['anthropic/requiresUserInteraction'] === true;
}

/** The params that a wrapper's arguments stand for, unless they are malformed. */
export function wrappedParams(args: Json | undefined, maxDepth: number): JsonObject | undefined {
  const { name, arguments: given, ...others } = asObject(args) ?? {};
  if (typeof name !== 'string' || Object.keys(others).length > 0) return undefined;
  const text = asString(given);
  try {
    // Models often write an object whose keys the schema does not name as a string of JSON.
    const inner = text === undefined ? (given ?? {}) : parse(text || '{}', maxDepth);
    return asObject(inner) && { name, arguments: inner };
  } catch {
    return undefined;
  }
}
