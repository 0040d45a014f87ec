import type { Call } from '../../protocol/call.js';
import { messageOf } from '../../protocol/errors.js';
import type { Json, JsonObject } from '../../protocol/json/json.js';
import { mirrorArguments, type MirroredParameter, mirroredParameters } from '../../protocol/mirrored-headers.js';
import { withAppPages } from '../names/apps.js';
import type { Namespace } from '../names/namespace.js';
import { withFiles } from '../names/skills.js';
import { type Kind, KINDS } from './kinds.js';
import { SHAPES } from './shapes.js';

/** One entry of an upstream's list, ready for clients. */
export interface Item {
  /** Its name, URI or template at the upstream. */
  own: string;
  /** With its prefix, as rules see it. */
  exposed: string;
  /** The name that a tool is listed under instead, because of `override` or its prefix's first character. */
  alias?: string;
  /** As the server lists it, and as clients are shown it. */
  source: JsonObject;
  value: JsonObject;
}

/** `overHeaders` says that the upstream will demand the headers that a tool's schema names. */
export function whyMalformed(kind: Kind, entry: Json, overHeaders: boolean): string | undefined {
  const field = SHAPES[kind](entry);
  if (field !== undefined) return field ? `its "${field}" is missing or malformed` : 'it is not an object';
  if (kind !== 'tools' || !overHeaders) return undefined;
  const outcome = mirroring(entry as JsonObject);
  return typeof outcome === 'string' ? outcome : undefined;
}

export function toItems(kind: Kind, entries: Map<string, JsonObject>, names: Namespace): Item[] {
  const toolNames = new Set<string>();
  const taken = (name: string): boolean => entries.has(name) || toolNames.has(names.lead + name);
  return Array.from(entries, ([own, source]) => {
    let exposed: string;
    if (kind === 'tools') toolNames.add((exposed = names.qualifyTool(own, taken)));
    else exposed = KINDS[kind].id === 'name' ? names.lead + own : names.qualifyUri(own);
    const qualified = (kind === 'skills' ? withFiles : withAppPages)(source, names.qualifyUri);
    const value = { ...qualified, [KINDS[kind].id]: exposed };
    const item = { own, exposed, source, value };
    return kind === 'tools' && (names.overrides.size > 0 || names.acceptedName(exposed))
      ? overridden(item, names, entries)
      : item;
  });
}

export const listedName = ({ alias, exposed }: Item): string => alias ?? exposed;

/** A tool whose name the config gives to another gets a hash. */
function overridden(item: Item, names: Namespace, entries: Map<string, JsonObject>): Item {
  const { own, exposed, value } = item;
  const { name, description = value.description } = names.overrides.get(own) ?? {};
  const taker = names.renamedTo('tools', exposed);
  const alias =
    name ??
    (taker !== undefined && entries.has(taker) ? names.withHash(exposed, exposed) : names.acceptedName(exposed));
  return { ...item, alias, value: { ...value, name: alias ?? exposed, description } };
}

const mirrored = new WeakMap<Item, MirroredParameter[]>();

/** The headers that repeat the arguments of `call`. Which ones is worked out on the first call: walking every schema would slow the start. */
export function mirroredHeaders(item: Item | undefined, call: Call): Record<string, string> | undefined {
  if (!item) return undefined;
  let found = mirrored.get(item);
  if (!found) {
    const parameters = mirroring(item.source);
    mirrored.set(item, (found = typeof parameters === 'string' ? [] : parameters));
  }
  return found.length > 0 ? mirrorArguments(found, call.params.arguments, call.headers) : undefined;
}

/** A tool's mirrored parameters, or what is wrong with them. */
function mirroring(tool: JsonObject): MirroredParameter[] | string {
  try {
    return mirroredParameters(tool.inputSchema);
  } catch (error) {
    return messageOf(error);
  }
}
