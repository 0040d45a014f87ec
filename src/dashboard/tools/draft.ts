// The arguments as they are being entered. The form and the JSON editor both show this one value.
import { LosslessNumber, parse } from 'lossless-json';

/** JSON as it was typed, which keeps a number's digits and may not be valid yet. */
export class Literal {
  constructor(readonly text: string) {}
}

/** `undefined` is a value that has not been entered, and is never sent. */
export type Draft = undefined | string | Literal | readonly Draft[] | Members;
export type Members = ReadonlyMap<string, Draft>;

export const isMembers = (draft: Draft): draft is Members => draft instanceof Map;
export const isItems = (draft: Draft): draft is readonly Draft[] => Array.isArray(draft);

/** Throws unless `json` is one JSON value. A key with two values is refused too. */
export function draftOf(json: string): Draft {
  const convert = (value: unknown): Draft => {
    if (typeof value === 'string') return value;
    if (value instanceof LosslessNumber) return new Literal(value.value);
    if (typeof value !== 'object' || value === null) return new Literal(JSON.stringify(value));
    if (Array.isArray(value)) return value.map(convert);
    return new Map(Object.entries(value).map(([name, member]) => [name, convert(member)]));
  };
  return convert(parse(json));
}

export function whyNotJson(text: string): string | undefined {
  try {
    return void parse(text);
  } catch (error) {
    return `This is not JSON: ${(error as Error).message}.`;
  }
}

/** On one line, unless an `indent` is given for the value's own line. */
export function jsonOf(draft: Draft, indent?: string): string {
  if (draft === undefined) return '';
  if (draft instanceof Literal) return draft.text;
  if (typeof draft === 'string') return JSON.stringify(draft);
  const inner = indent === undefined ? undefined : `${indent}  `;
  const labelled = isItems(draft)
    ? draft.map((item) => ['', item] as const)
    : Array.from(draft, ([name, member]) => [`${JSON.stringify(name)}: `, member] as const);
  const parts = labelled.flatMap(([label, value]) => (value === undefined ? [] : label + jsonOf(value, inner)));
  const body = inner && parts.length > 0 ? `\n${inner}${parts.join(`,\n${inner}`)}\n${indent}` : parts.join(', ');
  return isItems(draft) ? `[${body}]` : `{${body}}`;
}

/** Whether each literal is one value. `1, "force": true` in a number's field would otherwise become two members. */
export function isWellFormed(draft: Draft): boolean {
  if (draft instanceof Literal) return whyNotJson(draft.text) === undefined;
  return typeof draft !== 'object' || [...draft.values()].every(isWellFormed);
}
