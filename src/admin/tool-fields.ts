import { asArray, asObject, asString, type Json, type JsonObject, stringify } from '../protocol/json/json.js';

/** One argument of a tool, as a form asks for it. Whatever is no single plain value is written as JSON. */
export interface FormField {
  name: string;
  kind: 'string' | 'number' | 'choice' | 'json';
  /** The schema's word for it, such as `integer` or `array`. */
  type: string;
  required: boolean;
  description: string;
  /** As JSON. */
  choices: string[];
  /** As JSON, to be shown and never sent. */
  default?: string;
}

export function fieldsOf(inputSchema: Json | undefined, redact: (text: string) => string): FormField[] {
  const root = asObject(inputSchema) ?? {};
  const required = asArray(root.required);
  return Object.entries(asObject(root.properties) ?? {}).map(([name, property]): FormField => {
    const schema = resolved(withoutNull(resolved(asObject(property) ?? {}, root)), root);
    const type = [schema.type].flat().filter((one) => typeof one === 'string' && one !== 'null') as string[];
    const [only] = type.length === 1 ? type : [];
    const listed = (schema.enum ? asArray(schema.enum) : only === 'boolean' ? [true, false] : []).map(stringify);
    // A choice with a secret in it can be neither shown nor sent blanked, so the value must be typed.
    const choices = listed.every((choice) => redact(choice) === choice) ? listed : [];
    const plain = only === 'string' ? 'string' : only === 'number' || only === 'integer' ? 'number' : 'json';
    return {
      name,
      kind: choices.length > 0 ? 'choice' : plain,
      type: redact(type.join(' or ')),
      required: required.includes(name),
      description: redact(asString(schema.description ?? schema.title) ?? ''),
      choices,
      default: schema.default === undefined ? undefined : redact(stringify(schema.default)),
    };
  });
}

/** Pydantic writes an enumeration as a reference. */
function resolved(schema: JsonObject, root: JsonObject): JsonObject {
  const [, section = '', name = ''] = /^#\/(\$defs|definitions)\/([^/]+)$/.exec(asString(schema.$ref) ?? '') ?? [];
  return { ...asObject(asObject(root[section])?.[name]), ...schema };
}

/** Pydantic and Zod write an optional value as a union with null. */
function withoutNull(schema: JsonObject): JsonObject {
  const others = asArray(schema.anyOf ?? schema.oneOf).filter((branch) => asObject(branch)?.type !== 'null');
  return others.length === 1 ? { ...asObject(others[0]), ...schema } : schema;
}
