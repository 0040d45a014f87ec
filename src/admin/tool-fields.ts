// A tool's `inputSchema`, reduced to what a form asks for.
import { asArray, asNumber, asObject, asString, type Json, type JsonObject, stringify } from '../protocol/json/json.js';

/** Beyond this many shapes, a value is asked for as JSON. */
const MAX_SHAPES = 2000;
const MAX_PARTS = 50;

const LIMITS = [
  'minimum',
  'exclusiveMinimum',
  'maximum',
  'exclusiveMaximum',
  'minLength',
  'maxLength',
  'minItems',
  'maxItems',
] as const;
export type Limit = (typeof LIMITS)[number];
const HINTS = ['format', 'pattern', 'multipleOf', 'contentMediaType', 'contentEncoding'];

/** Shapes name each other by their places in one list, so that a recursive schema has a finite form. */
export type ShapeId = number;

export interface Member {
  name: string;
  required: boolean;
  shape: ShapeId;
}

export interface Choice {
  json: string;
  title: string;
}

type Structure =
  | { kind: 'string' | 'number' | 'json' }
  | { kind: 'choice'; choices: Choice[] }
  | { kind: 'array'; items: ShapeId }
  /** `others` is set if the schema describes members that it does not name. */
  | { kind: 'object'; members: Member[]; others?: ShapeId }
  | { kind: 'union'; branches: ShapeId[] };

export type Shape = Structure & {
  /** The schema's word for it, such as `integer`. Empty if it has none. */
  type: string;
  nullable: boolean;
  title: string;
  description: string;
  limits: Partial<Record<Limit, number>>;
  /** What the form shows and does not check, such as `format uri`. */
  hints: string[];
  /** As JSON, to be shown and never sent. */
  default?: string;
};

/** The first shape is the root's. */
export function shapesOf(inputSchema: Json | undefined, redact: (text: string) => string): Shape[] {
  return new ShapeList(asObject(inputSchema) ?? {}, redact).shapes;
}

const objectsIn = (values: (Json | undefined)[]): JsonObject[] =>
  values.map(asObject).filter((value) => value !== undefined);
const branchesOf = ({ oneOf, anyOf }: JsonObject): JsonObject[] => objectsIn(asArray(oneOf ?? anyOf));
const notNull = ({ type }: JsonObject): boolean => type !== 'null';
const valuesOf = (schema: JsonObject): Json[] => (schema.const === undefined ? asArray(schema.enum) : [schema.const]);
/** Of two parts with the same keyword, the outer one comes first and counts. */
const merged = (parts: JsonObject[]): JsonObject => Object.assign({}, ...parts.toReversed()) as JsonObject;

/** A value is described by parts: the schemas that all apply to it. */
class ShapeList {
  readonly shapes: Shape[] = [];
  readonly #ids = new Map<string, ShapeId>();
  readonly #serials = new Map<JsonObject, number>();
  readonly #pending: JsonObject[][] = [];

  constructor(
    private readonly root: JsonObject,
    private readonly redact: (text: string) => string,
  ) {
    this.#idOf([root]);
    // Describing a shape appends those that it names.
    for (const parts of this.#pending) this.shapes.push(this.#describe(this.#expand(parts)));
  }

  #idOf(given: JsonObject[]): ShapeId {
    const parts = this.#pending.length < MAX_SHAPES ? given : [];
    for (const part of parts) if (!this.#serials.has(part)) this.#serials.set(part, this.#serials.size);
    const key = parts.map((part) => this.#serials.get(part)).join();
    if (!this.#ids.has(key)) this.#ids.set(key, this.#pending.push(parts) - 1);
    return this.#ids.get(key) as ShapeId;
  }

  /** Adds what `$ref` and `allOf` lead to. Pydantic and Zod write an optional value as a union with null. */
  #expand(given: JsonObject[], parts = new Set<JsonObject>()): JsonObject[] {
    for (const part of given) {
      if (parts.has(part) || parts.size > MAX_PARTS) continue;
      const branches = branchesOf(part).filter(notNull);
      const only = branches.length === 1 ? branches : [];
      this.#expand(objectsIn([this.#target(part.$ref), ...asArray(part.allOf), ...only]), parts.add(part));
    }
    return [...parts];
  }

  #target(reference: Json | undefined): Json | undefined {
    const [start, ...steps] = asString(reference)?.split('/') ?? [];
    let value: Json | undefined = start === '#' ? this.root : undefined;
    for (const step of steps) {
      const key = step.replaceAll('~1', '/').replaceAll('~0', '~');
      value = asObject(value)?.[key] ?? asArray(value)[Number(key)];
    }
    return value;
  }

  #describe(parts: JsonObject[]): Shape {
    const schema = merged(parts);
    const text = (value: Json | undefined): string => this.redact(asString(value) ?? '');
    const named = [schema.type].flat().filter((one) => typeof one === 'string');
    const types = named.filter((one) => one !== 'null');
    return {
      ...this.#structure(parts, schema, types),
      type: text(types.join(' or ')),
      nullable: named.includes('null') || !parts.flatMap(branchesOf).every(notNull),
      title: text(schema.title),
      description: text(schema.description),
      limits: Object.fromEntries(LIMITS.map((limit) => [limit, asNumber(schema[limit])])),
      hints: HINTS.flatMap((hint) => {
        const value = schema[hint];
        return value === undefined ? [] : this.redact(`${hint} ${asString(value) ?? stringify(value)}`);
      }),
      default: schema.default === undefined ? undefined : this.redact(stringify(schema.default)),
    };
  }

  #structure(parts: JsonObject[], schema: JsonObject, types: string[]): Structure {
    const union = parts.find((part) => branchesOf(part).filter(notNull).length > 1);
    const branches = union ? branchesOf(union).filter(notNull) : [];
    const choices = this.#choices(schema, branches, types);
    // A choice with a secret in it can be neither shown nor sent blanked, so the value must be typed.
    const showable = choices.every(({ json }) => this.redact(json) === json);
    if (choices.length > 0 && showable) return { kind: 'choice', choices };
    if (choices.length === 0 && (union || types.length > 1)) {
      const forms = union ? branches : types.map((type) => ({ type }));
      const common = parts.map((part) => sharedByBranches(part, part === union));
      return { kind: 'union', branches: forms.map((form) => this.#idOf([form, ...common])) };
    }
    const [type = schema.properties ? 'object' : schema.items ? 'array' : ''] = types;
    if (type === 'string') return { kind: 'string' };
    if (type === 'number' || type === 'integer') return { kind: 'number' };
    if (type === 'object' || parts[0] === this.root) return this.#object(parts);
    const items = objectsIn(parts.map((part) => part.items));
    if (type !== 'array' || items.length === 0 || schema.prefixItems) return { kind: 'json' };
    return { kind: 'array', items: this.#idOf(items) };
  }

  #choices(schema: JsonObject, branches: JsonObject[], types: string[]): Choice[] {
    const listed = (values: Json[], title = ''): Choice[] => values.map((value) => ({ json: stringify(value), title }));
    const own = types.join() === 'boolean' && valuesOf(schema).length === 0 ? [true, false] : valuesOf(schema);
    if (own.length > 0) return listed(own);
    const ofBranches = branches
      .map((branch) => merged(this.#expand([branch])))
      .map((branch) => listed(valuesOf(branch), this.redact(asString(branch.title ?? branch.description) ?? '')));
    return ofBranches.every(({ length }) => length > 0) ? ofBranches.flat() : [];
  }

  #object(parts: JsonObject[]): Structure {
    const properties = objectsIn(parts.map((part) => part.properties));
    const required = parts.flatMap((part) => asArray(part.required)).filter((name) => typeof name === 'string');
    const members = Array.from(new Set([...properties.flatMap(Object.keys), ...required]), (name) => ({
      name,
      required: required.includes(name),
      shape: this.#idOf(objectsIn(properties.map((each) => each[name]))),
    }));
    const others = objectsIn(parts.map((part) => part.additionalProperties));
    if (others.length > 0) return { kind: 'object', members, others: this.#idOf(others) };
    return members.length > 0 || parts[0] === this.root ? { kind: 'object', members } : { kind: 'json' };
  }
}

/** What a part says of each branch of a union. What it refers to is among the parts already. */
function sharedByBranches(part: JsonObject, holdsUnion: boolean): JsonObject {
  const own = ['$ref', 'allOf', 'title', 'description', 'default'];
  if (holdsUnion || branchesOf(part).filter(notNull).length < 2) own.push('oneOf', 'anyOf');
  return Object.fromEntries(Object.entries(part).filter(([keyword]) => !own.includes(keyword)));
}
