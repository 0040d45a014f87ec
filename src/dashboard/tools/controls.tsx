// The controls for a value that has no parts.
import type { VNode } from 'preact';
import type { Choice, Shape } from '../../admin/tool-fields.js';
import { type Draft, draftOf, jsonOf, Literal } from './draft.js';
import { fits, isChoice, isLongText } from './rules.js';

export interface ControlProps {
  id: string;
  name: string;
  shape: Shape;
  draft: Draft;
  changed: (draft: Draft) => void;
}

/** Emptying a control takes its value back. */
export function Control({ id, name, shape, draft, changed }: ControlProps): VNode {
  const common = { id, spellcheck: false, autocomplete: 'off', 'aria-describedby': `${id}-about` };
  const kind = fits(shape, draft) ? shape.kind : 'json';
  if (shape.kind === 'choice' && kind === 'choice') {
    const choose = (json: string): void => changed(json ? draftOf(json) : undefined);
    return (
      <select
        {...common}
        value={shape.choices.find(({ json }) => isChoice(json, draft))?.json ?? ''}
        onChange={({ currentTarget }) => choose(currentTarget.value)}
      >
        <option value="" />
        {shape.choices.map((choice) => (
          <option key={choice.json} value={choice.json}>
            {labelOf(choice)}
          </option>
        ))}
      </select>
    );
  }
  const value = kind === 'string' ? ((draft as string | undefined) ?? '') : jsonOf(draft, '');
  const onInput = ({ currentTarget: { value: text } }: { currentTarget: { value: string } }): void =>
    changed(text === '' ? undefined : kind === 'string' ? text : new Literal(text));
  // An input of type `number` would round long digits.
  if (kind === 'number') return <input {...common} {...{ value, onInput }} />;
  // An input of any type would drop the line breaks of what is pasted.
  const look = kind !== 'string' ? 'json' : isLongText(name, value) ? 'text' : 'line';
  const placeholder = draft === '' ? 'An empty string is sent' : undefined;
  return <textarea {...common} {...{ value, onInput, placeholder }} class={look} rows={look === 'text' ? 3 : 1} />;
}

function labelOf({ json, title }: Choice): string {
  const value = json.startsWith('"') && json !== '""' ? (JSON.parse(json) as string) : json;
  return title && title !== value ? `${value}: ${title}` : value;
}
