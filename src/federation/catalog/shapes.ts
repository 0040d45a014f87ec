// SDK clients reject a whole list for one malformed item, and our list holds every upstream's items.
// Their validators would do here, but they double the proxy's start-up time and add half to its idle memory.
import { asNumber, asString, isObject, type Json } from '../../protocol/json/json.js';
import { skillFlaw } from './skill-shape.js';

/** Returns the path to the first malformed field, which is empty for the value itself, or nothing if it is valid. */
type ShapeCheck = (value: Json | undefined) => string | undefined;

const is =
  (test: (value: Json | undefined) => boolean): ShapeCheck =>
  (value) =>
    test(value) ? undefined : '';
const text = is((value) => asString(value) !== undefined);
const flag = is((value) => typeof value === 'boolean');
const object = is(isObject);
const fraction = is((value) => {
  const number = asNumber(value) ?? NaN;
  return number >= 0 && number <= 1;
});
const oneOf = (...values: string[]): ShapeCheck => is((value) => values.includes(value as string));
const listOf =
  (check: ShapeCheck): ShapeCheck =>
  (value) =>
    Array.isArray(value) ? value.map(check).find((path) => path !== undefined) : '';

/** An optional field that is `null` is dropped: that is how some languages spell "absent". */
function shape(required: Record<string, ShapeCheck>, optional: Record<string, ShapeCheck>): ShapeCheck {
  const fields = Object.entries({ ...required, ...optional });
  return (value) => {
    if (!isObject(value)) return '';
    for (const [key, check] of fields) {
      if (!(key in required)) {
        if (value[key] === null) value[key] = undefined;
        if (value[key] === undefined) continue;
      }
      const path = check(value[key]);
      if (path !== undefined) return path ? `${key}.${path}` : key;
    }
    return undefined;
  };
}

const TIMESTAMP = /^(\d{4}-\d\d-\d\d)T([01]\d|2[0-3])(:[0-5]\d){2}(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$/;
const timestamp = is((value) => {
  const day = TIMESTAMP.exec(asString(value) ?? '')?.[1];
  // `Date` reads 30 February as a day in March.
  return day !== undefined && new Date(day).toJSON()?.startsWith(day);
});

/** Clients read a number such as `1e999` as infinite, which is no JSON value. */
const allFinite = (value: Json | undefined): boolean =>
  isObject(value) || Array.isArray(value)
    ? Object.values(value).every(allFinite)
    : Number.isFinite(asNumber(value) ?? 0);

/** SDK 1 refuses `true` and `false` as a property's schema, so they are rewritten to objects that mean the same. */
const properties = is((value) => {
  if (!isObject(value)) return false;
  for (const [name, schema] of Object.entries(value)) {
    if (typeof schema === 'boolean') value[name] = schema ? {} : { not: {} };
  }
  return Object.values(value).every((schema) => isObject(schema) || Array.isArray(schema)) && allFinite(value);
});

const described = {
  title: text,
  description: text,
  icons: listOf(shape({ src: text }, { mimeType: text, sizes: listOf(text), theme: oneOf('light', 'dark') })),
  _meta: object,
};
const readable = {
  ...described,
  mimeType: text,
  annotations: shape({}, { audience: listOf(oneOf('user', 'assistant')), priority: fraction, lastModified: timestamp }),
};
const schemaParts = { $schema: text, properties, required: listOf(text) };

const objectSchema = shape({ type: oneOf('object') }, schemaParts);

/** Arguments are an object whatever the schema says. The Python SDK takes a schema without a `type`, and others do not. */
const inputSchema: ShapeCheck = (value) => {
  if (isObject(value)) value.type ??= 'object';
  return objectSchema(value);
};

export const SHAPES = {
  resources: shape({ uri: text, name: text }, { ...readable, size: is((value) => Number.isFinite(asNumber(value))) }),
  resourceTemplates: shape({ uriTemplate: text, name: text }, readable),
  skills: skillFlaw,
  events: shape(
    { name: text, delivery: listOf(text), inputSchema: object, payloadSchema: object },
    { description: text, _meta: object },
  ),
  prompts: shape(
    { name: text },
    { ...described, arguments: listOf(shape({ name: text }, { description: text, required: flag })) },
  ),
  tools: shape(
    { name: text, inputSchema },
    {
      ...described,
      outputSchema: shape({}, schemaParts),
      execution: shape({}, { taskSupport: oneOf('required', 'optional', 'forbidden') }),
      annotations: shape(
        {},
        { title: text, readOnlyHint: flag, destructiveHint: flag, idempotentHint: flag, openWorldHint: flag },
      ),
    },
  ),
};
