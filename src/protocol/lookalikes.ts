// A server must read the values that the proxy checked, whatever its JSON parser. Go's and .NET's ignore the case of
// keys, others ignore `_` and `-` or take snake_case aliases, and C's end a string at a NUL.
// A key that merely appears twice is harmless: whatever the proxy has read is written anew, with one value for it.
import { excerpt, invalidParams } from './errors.js';
import { asObject, asString, type Json, type JsonObject } from './json/json.js';
import { METHODS } from './methods.js';
import { Meta } from './vocabulary.js';

const NOT_ASCII = /[^ -~]/;

/** The same for all names that some parser takes for one another. Upper case joins the dotless i with the plain one. */
function folded(name: string): string {
  if (!NOT_ASCII.test(name)) return name.replace(/[ _-]/g, '').toUpperCase();
  const plain = name.replace(/\0.*|\p{M}/gsu, '').normalize('NFKD');
  return plain.replace(/[\s\p{M}_-]/gu, '').toUpperCase();
}

/** Another key of `object` that a lenient parser would take for `key`. */
export function lookalikeOf(object: JsonObject | undefined, key: string): string | undefined {
  const wanted = folded(key);
  return Object.keys(object ?? {}).find((name) => name !== key && folded(name) === wanted);
}

/** The value of `key`. Throws if a lenient parser would take another key for it, whether or not `key` itself is there. */
export function unambiguous(object: JsonObject | undefined, key: string): Json | undefined {
  const other = lookalikeOf(object, key);
  if (other !== undefined) throw mistakable(other, key);
  return object?.[key];
}

function mistakable(other: string, key: string): Error {
  const shown = JSON.stringify(excerpt(other));
  return invalidParams(`Some servers would take the key ${shown} for "${key}". Remove it, or spell it "${key}"`);
}

function checkText(value: Json | undefined, key: string): void {
  if (!asString(value)?.includes('\0')) return;
  throw invalidParams(`"${key}" contains the control character NUL, where some servers would end it. Remove that`);
}

/** An object's fields that the proxy reads or rewrites: `text` that it goes by, an object's own fields, or `any` value. */
type CheckedField = 'text' | 'any' | FieldSet;

class FieldSet {
  readonly #fields: Map<string, CheckedField>;
  readonly #byFolded: Map<string, string>;

  constructor(fields: Record<string, CheckedField>) {
    this.#fields = new Map(Object.entries(fields));
    this.#byFolded = new Map(Object.keys(fields).map((key) => [folded(key), key]));
  }

  check(object: JsonObject): void {
    for (const key in object) {
      const field = this.#fields.get(key);
      if (field === undefined) this.#checkOther(key);
      else if (field === 'text') checkText(object[key], key);
      else if (field !== 'any') field.#checkValue(object[key], key);
    }
  }

  #checkOther(other: string): void {
    // A server that copies the object with `Object.assign` would inherit any field from it.
    if (other === '__proto__') throw invalidParams('The key "__proto__" is not allowed here. Remove it');
    const key = this.#byFolded.get(folded(other));
    if (key !== undefined) throw mistakable(other, key);
  }

  #checkValue(value: Json | undefined, key: string): void {
    const object = asObject(value);
    if (object) this.check(object);
    // Serde fills a struct from an array. An empty one is how PHP writes an empty object.
    else if (Array.isArray(value) && value.length > 0) throw invalidParams(`"${key}" must be an object`);
  }
}

/** Throws if a server could read another text for one of `keys`. Those may well differ from each other only in case. */
export function checkTexts(object: JsonObject, keys: readonly string[]): void {
  new FieldSet(Object.fromEntries(keys.map((key) => [key, 'text']))).check(object);
}

const COMMON: Record<string, CheckedField> = {
  _meta: new FieldSet({
    ...Object.fromEntries(Object.values(Meta).map((key) => [key, 'any'])),
    [Meta.relatedTask]: new FieldSet({ taskId: 'text' }),
    progressToken: 'any',
    traceparent: 'any',
    tracestate: 'any',
    baggage: 'any',
  }),
  requestState: 'any',
  inputResponses: 'any',
  task: 'any',
};

const withCommon = (fields: Record<string, CheckedField>): FieldSet => new FieldSet({ ...COMMON, ...fields });
const OF_ANY = withCommon({});
const OF_NAMED = withCommon({ name: 'text', arguments: 'any' });
const OF_RESOURCE = withCommon({ uri: 'text' });
const OF_TASK = withCommon({ taskId: 'text' });
const OF_COMPLETION = withCommon({
  ref: new FieldSet({ type: 'text', name: 'text', uri: 'text' }),
  argument: new FieldSet({ name: 'text', value: 'any' }),
  context: new FieldSet({ arguments: new FieldSet({}) }),
});

const REQUESTS = new Map([
  ['tools/call', OF_NAMED],
  ['prompts/get', OF_NAMED],
  ['resources/read', OF_RESOURCE],
  ['resources/subscribe', OF_RESOURCE],
  ['resources/unsubscribe', OF_RESOURCE],
  ['resources/directory/read', OF_RESOURCE],
  ['skills/get', OF_RESOURCE],
  ['events/poll', OF_NAMED],
  ['events/stream', OF_NAMED],
  ['completion/complete', OF_COMPLETION],
  ['tasks/get', OF_TASK],
  ['tasks/result', OF_TASK],
  ['tasks/update', OF_TASK],
  ['tasks/cancel', OF_TASK],
]);

/** Throws if a server could read another value than the proxy does for a field that the proxy checks or rewrites. */
export function refuseLookalikes(method: string, params: JsonObject): void {
  (REQUESTS.get(method) ?? OF_ANY).check(params);
}

const CANCELLED = 'notifications/cancelled';
const CHECKED_METHODS = new Map([...METHODS.keys(), CANCELLED].map((method) => [folded(method), method]));

/**
 * The method that a server may take a notification or an unknown request for, if the proxy must check that one. The
 * others pass unread, and many JSON-RPC libraries run a `tools/call` that has no id.
 */
export function disguisedMethod(method: string): string | undefined {
  return method === CANCELLED ? undefined : CHECKED_METHODS.get(folded(method));
}
