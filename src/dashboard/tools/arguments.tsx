import type { VNode } from 'preact';
import { useId } from 'preact/hooks';
import type { FormField } from '../../admin/tool-fields.js';

/** A number is a text field, since one of type `number` would round long digits. */
const JSON_NUMBER = String.raw`-?(0|[1-9]\d*)(\.\d+)?([eE][+\-]?\d+)?`;

/** Joined as text, so that numbers keep their digits. An empty field is left out, unless it is a required string. */
export function argumentsText(fields: FormField[], values: ReadonlyMap<string, string>): string {
  const members = fields.flatMap(({ name, kind, required }) => {
    const value = values.get(name) ?? '';
    if (value === '' && !(required && kind === 'string')) return [];
    return `${JSON.stringify(name)}: ${kind === 'string' ? JSON.stringify(value) : value}`;
  });
  return `{${members.join(', ')}}`;
}

/** Keeps the form from being sent while `field` holds anything but one JSON value. */
export function checkJson(field: HTMLTextAreaElement): void {
  try {
    JSON.parse(field.value || 'null');
    field.setCustomValidity('');
  } catch (error) {
    field.setCustomValidity(`This is not JSON: ${(error as Error).message}`);
  }
}

interface ArgumentProps {
  field: FormField;
  value: string;
  changed: (value: string) => void;
}

export function Argument({ field, value, changed }: ArgumentProps): VNode {
  const { name, kind, type, required, description, choices } = field;
  const id = useId();
  const common = {
    id,
    value,
    required: required && kind !== 'string',
    'aria-describedby': `${id}-about`,
    onInput: ({
      currentTarget,
    }: {
      currentTarget: HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement;
    }): void => {
      if (kind === 'json') checkJson(currentTarget as HTMLTextAreaElement);
      changed(currentTarget.value);
    },
  };
  const facts = [
    kind === 'json' ? `${type || 'any value'} as JSON` : type,
    required && 'required',
    field.default && `default ${field.default}`,
  ];
  return (
    <div class="argument">
      <div class="spread">
        <label for={id}>{name}</label>
        <small class="quiet">{facts.filter(Boolean).join(' · ')}</small>
      </div>
      {kind === 'choice' ? (
        <select {...common}>
          <option value="" />
          {choices.map((choice) => (
            <option key={choice} value={choice}>
              {choice.startsWith('"') ? (JSON.parse(choice) as string) : choice}
            </option>
          ))}
        </select>
      ) : kind === 'number' ? (
        <input {...common} autocomplete="off" pattern={JSON_NUMBER} title="A number, such as 42 or -1.5" />
      ) : (
        <textarea {...common} class={kind} rows={1} spellcheck={false} />
      )}
      <small id={`${id}-about`} class="quiet">
        {description}
      </small>
    </div>
  );
}
