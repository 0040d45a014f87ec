import type { VNode } from 'preact';
import { useId, useState } from 'preact/hooks';
import { templateVariables } from '../../base/uri-template.js';
import type { Address } from '../address.js';
import { api } from '../api.js';
import { TYPING_MS, useQuery } from '../query.js';
import { keyOf } from './template.js';

export function TemplateFields({ template, address: { params, go } }: { template: string; address: Address }): VNode {
  const [focused, setFocused] = useState<{ name: string; at: number }>();
  const list = useId();
  const exploded = new Map(templateVariables(template).map(({ name, modifier }) => [name, modifier === '*']));
  const valuesOf = (name: string): string[] => params.getAll(keyOf(name));
  const context = Object.fromEntries(
    [...exploded.keys()]
      .map((name) => [name, valuesOf(name)[name === focused?.name ? focused.at : 0] ?? ''] as const)
      .filter(([, text]) => text),
  );
  const { value: completion, error } = useQuery(
    async (signal) =>
      focused && { name: focused.name, ...(await api.complete(template, focused.name, context, signal)) },
    [focused, JSON.stringify(context)],
    { delayMs: TYPING_MS },
  );
  const fill = (name: string, at: number, value: string): void => {
    const values = valuesOf(name);
    values[at] = value;
    while (values.at(-1) === '') values.pop();
    go('replace', { [keyOf(name)]: values });
  };
  return (
    <>
      <div class="fields">
        {[...exploded].flatMap(([name, many]) =>
          // An exploded variable always has a spare field for one more value.
          (many ? [...valuesOf(name), ''] : [valuesOf(name)[0] ?? '']).map((value, at) => (
            <label key={`${name} ${at}`}>
              {many ? `${name} ${at + 1}` : name}
              <input
                list={list}
                autocomplete="off"
                spellcheck={false}
                value={value}
                onFocus={() => setFocused({ name, at })}
                onInput={({ currentTarget }) => fill(name, at, currentTarget.value)}
              />
            </label>
          )),
        )}
        <datalist id={list}>
          {completion &&
            completion.name === focused?.name &&
            completion.values.map((value) => <option value={value} />)}
        </datalist>
      </div>
      {/* Always a line high, so that its coming moves no button from under the pointer. */}
      <p class="quiet hint">{error && `No suggestions: ${error.message}`}</p>
    </>
  );
}
