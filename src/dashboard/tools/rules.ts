// What a shape says of a draft, and how the form words it.
import type { Limit, Shape } from '../../admin/tool-fields.js';
import { type Draft, draftOf, isItems, isMembers, jsonOf, Literal, whyNotJson } from './draft.js';

const NUMBER = /^ *-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)? *$/;
const NAMES_SHOWN = 4;
const TEXT_NAME =
  /(content|text|body|code|script|source|sql|query|message|comment|description|prompt|patch|diff|note|markdown|html|thought|summary|str|string)s?$/i;

type Bound = [words: (bound: number) => string, holds: (measure: number, bound: number) => boolean];

const atLeast = (unit: string): Bound => [(bound) => `at least ${amount(bound, unit)}`, (it, bound) => it >= bound];
const atMost = (unit: string): Bound => [(bound) => `at most ${amount(bound, unit)}`, (it, bound) => it <= bound];
const amount = (bound: number, unit: string): string => `${bound}${unit && ` ${unit}${bound === 1 ? '' : 's'}`}`;

const BOUNDS: Partial<Record<Shape['kind'], Partial<Record<Limit, Bound>>>> = {
  number: {
    minimum: atLeast(''),
    exclusiveMinimum: [(bound) => `more than ${bound}`, (it, bound) => it > bound],
    maximum: atMost(''),
    exclusiveMaximum: [(bound) => `less than ${bound}`, (it, bound) => it < bound],
  },
  string: { minLength: atLeast('character'), maxLength: atMost('character') },
  array: { minItems: atLeast('item'), maxItems: atMost('item') },
};

function boundsOf({ kind, limits }: Shape): { words: string; holds: (measure: number) => boolean }[] {
  return Object.entries(BOUNDS[kind] ?? {}).flatMap(([limit, [words, holds]]) => {
    const bound = limits[limit as Limit];
    // Zod gives every integer the bounds of a double's whole numbers.
    if (bound === undefined || Math.abs(bound) === Number.MAX_SAFE_INTEGER) return [];
    return { words: words(bound), holds: (measure: number) => holds(measure, bound) };
  });
}

export const isNull = (draft: Draft): boolean => draft instanceof Literal && draft.text.trim() === 'null';

/** Whether the shape's own control can show the draft. What it cannot show is edited as JSON, and never hidden. */
export function fits(shape: Shape, draft: Draft): boolean {
  if (draft === undefined) return true;
  switch (shape.kind) {
    case 'string':
      return typeof draft === 'string';
    case 'number':
      return draft instanceof Literal && !isNull(draft);
    case 'choice':
      return shape.choices.some(({ json }) => isChoice(json, draft));
    case 'array':
      return isItems(draft);
    case 'object':
      return isMembers(draft);
    case 'union':
      return !isNull(draft);
    case 'json':
      return false;
  }
}

export const isChoice = (json: string, draft: Draft): boolean => jsonOf(draftOf(json)) === jsonOf(draft);

/** The members that have one possible value, by which the branches of a union usually differ. */
export function constantsOf(shape: Shape, shapes: Shape[]): [name: string, value: Draft][] {
  return (shape.kind === 'object' ? shape.members : []).flatMap(({ name, required, shape: id }) => {
    const member = shapes[id] as Shape;
    const [only, another] = required && member.kind === 'choice' ? member.choices : [];
    return only && !another ? [[name, draftOf(only.json)] as [string, Draft]] : [];
  });
}

/** The branch that a draft from the JSON editor belongs to, or -1. */
export function branchFor(branches: Shape[], draft: Draft, shapes: Shape[]): number {
  const scores = branches.map((branch) => {
    if (draft === undefined || (!fits(branch, draft) && branch.kind !== 'json')) return -Infinity;
    if (branch.kind !== 'object' || !isMembers(draft)) return branch.kind === 'json' ? -0.5 : 0;
    const differs = constantsOf(branch, shapes).some(([name, value]) => jsonOf(draft.get(name)) !== jsonOf(value));
    if (differs) return -Infinity;
    return branch.members.reduce((sum, { name, required }) => sum + (draft.has(name) ? 1 : -Number(required)), 0);
  });
  return scores.findIndex((score) => score > -Infinity && score === Math.max(...scores));
}

/** Why an entered value keeps the form from being sent. What it holds has flaws of its own. */
export function flawOf(shape: Shape, draft: Draft): string | undefined {
  const isNumber = shape.kind === 'number' && draft instanceof Literal && !isNull(draft);
  if (draft instanceof Literal && !isNumber) return whyNotJson(draft.text);
  if (draft === undefined || isMembers(draft) || !fits(shape, draft)) return undefined;
  const measure = draft instanceof Literal ? Number(draft.text) : Array.from<Draft>(draft).length;
  if (isNumber && !NUMBER.test(draft.text)) return 'Enter a number, such as 42 or -1.5.';
  if (shape.type === 'integer' && isNumber && !Number.isInteger(measure)) return 'Enter a whole number.';
  const broken = boundsOf(shape).find(({ holds }) => !holds(measure));
  return broken && `It must ${isNumber ? 'be' : 'have'} ${broken.words}.`;
}

export function factsOf(shape: Shape): string[] {
  return [...boundsOf(shape).map(({ words }) => words), ...shape.hints];
}

/** Such as `array of { oldText, newText }`. */
export function typeName(shape: Shape, shapes: Shape[], nested = false): string {
  if (shape.kind === 'array' && !nested) return `array of ${typeName(shapes[shape.items] as Shape, shapes, true)}`;
  if (shape.kind !== 'object' || shape.members.length === 0) {
    return shape.type || (shape.kind === 'json' ? 'any value' : shape.kind === 'union' ? 'several forms' : shape.kind);
  }
  const constants = new Map(constantsOf(shape, shapes));
  const names = shape.members
    .toSorted((one, other) => Number(other.required) - Number(one.required))
    .map(({ name }) => (constants.has(name) ? `${name}: ${jsonOf(constants.get(name))}` : name));
  return `{ ${[...names.slice(0, NAMES_SHOWN), ...(names.length > NAMES_SHOWN ? ['…'] : [])].join(', ')} }`;
}

/** A schema cannot say that a string has several lines. Where the name does, Enter must not call the tool. */
export const isLongText = (name: string, value: string): boolean => TEXT_NAME.test(name) || value.includes('\n');
