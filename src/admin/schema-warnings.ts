// Tools for which a model's API refuses the whole request, so that no tool of any server can be used.
import { type Item, listedName } from '../federation/catalog/items.js';
import { excerpt } from '../protocol/errors.js';
import { asArray, asObject, type Json, type JsonObject } from '../protocol/json/json.js';

const NAME = /^[A-Za-z_][\w-]{0,63}$/;
const PROPERTY = /^[\w.-]{1,64}$/;
const NOT_AT_TOP = ['oneOf', 'anyOf', 'allOf', 'enum', 'not'];

export function schemaWarnings(tools: readonly Item[]): string[] {
  return tools.flatMap((item) => {
    const flaw = flawOf(listedName(item), asObject(item.value.inputSchema) ?? {});
    const remedy = 'If your client then fails, add the tool to "deny".';
    return flaw
      ? `some model APIs refuse every request that has the tool "${excerpt(item.own)}", since ${flaw}. ${remedy}`
      : [];
  });
}

function flawOf(name: string, schema: JsonObject): string | undefined {
  if (!NAME.test(name)) return 'its name is not up to 64 letters, digits, "_" and "-" with a letter first';
  const keyword = NOT_AT_TOP.find((key) => schema[key] !== undefined);
  if (keyword) return `its input schema has "${keyword}" at the top`;
  const odd = Object.keys(asObject(schema.properties) ?? {}).find((key) => !PROPERTY.test(key));
  if (odd !== undefined) return `it has an argument named "${excerpt(odd)}"`;
  return hasOpenArray(schema) ? 'its input schema has an array without "items"' : undefined;
}

function hasOpenArray(value: Json | undefined): boolean {
  const schema = asObject(value);
  if (!schema) return false;
  if ([schema.type].flat().includes('array') && schema.items === undefined) return true;
  const members = ['properties', '$defs', 'definitions'].flatMap((key) => Object.values(asObject(schema[key]) ?? {}));
  return [schema.items, ...members, ...['oneOf', 'anyOf', 'allOf'].flatMap((key) => asArray(schema[key]))].some(
    hasOpenArray,
  );
}
