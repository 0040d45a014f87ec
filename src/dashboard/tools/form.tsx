import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Shape } from '../../admin/tool-fields.js';
import type { ToolForm } from '../../admin/tools.js';
import { dropRepeat } from '../buttons.js';
import { draftOf, isMembers, isWellFormed, jsonOf, whyNotJson } from './draft.js';
import { Flaw, Parts } from './field.js';
import { startCall, type Trial, update } from './trials.js';

/** The arguments, as fields or as JSON. Only the fields are held to the schema. */
export function Form({
  tool: { name, shapes },
  trial: { draft, text, call },
}: {
  tool: ToolForm;
  trial: Trial;
}): VNode {
  const form = useRef<HTMLFormElement>(null);
  const [stopped, setStopped] = useState(false);
  const root = shapes[0] as Shape;
  const json = (indent?: string): string => text ?? jsonOf(draft ?? new Map(), indent);
  const stopsAt = (flaw: Element | null | undefined): boolean => {
    setStopped(!!flaw);
    flaw?.parentElement?.querySelector<HTMLElement>('input, textarea, select, button.small')?.focus();
    return !!flaw;
  };
  const firstFlaw = (): Element | null | undefined => form.current?.querySelector('.flaw');
  const submit = (event: Event): void => {
    event.preventDefault();
    if (!stopsAt(firstFlaw())) startCall(name, json());
  };
  const toggle = (): void => {
    if (stopsAt(text === undefined && isWellFormed(draft) ? null : firstFlaw())) return;
    update(name, text === undefined ? { text: json('') } : { text: undefined, draft: draftOf(text) });
  };
  return (
    <form class={stopped ? 'stack stopped' : 'stack'} ref={form} onSubmit={submit} onKeyDown={handleEnter}>
      {text === undefined ? (
        <Parts
          {...{ shapes, draft }}
          name="the arguments"
          shape={root}
          needed
          depth={0}
          changed={(next) => update(name, { draft: next })}
        />
      ) : (
        <div class="argument">
          <textarea
            class="json"
            aria-label="Arguments"
            spellcheck={false}
            value={text}
            onInput={({ currentTarget }) => update(name, { text: currentTarget.value })}
          />
          <Flaw text={whyNotJson(text) ?? (isMembers(draftOf(text)) ? '' : 'The arguments must be a JSON object.')} />
        </div>
      )}
      <div class="row buttons">
        <button class="primary" aria-disabled={call?.step === 'running'} onClick={dropRepeat}>
          Call
        </button>
        <button type="button" onClick={toggle}>
          {text === undefined ? 'Edit as JSON' : 'Back to the form'}
        </button>
        {call?.step === 'running' && (
          <button type="button" onClick={call.cancel}>
            Cancel
          </button>
        )}
      </div>
    </form>
  );
}

/** Enter calls the tool from a field of one line, and Ctrl+Enter from any. A key that is held calls it once. */
function handleEnter(event: KeyboardEvent): void {
  if (event.key !== 'Enter' || event.isComposing || event.defaultPrevented) return;
  const target = event.target as HTMLElement;
  const calls = event.ctrlKey || event.metaKey || (target.matches('.line') && !event.shiftKey);
  if (calls || (event.repeat && !target.matches('textarea'))) event.preventDefault();
  if (calls && !event.repeat) (event.currentTarget as HTMLFormElement).requestSubmit();
}
