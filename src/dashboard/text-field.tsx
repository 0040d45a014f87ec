import type { VNode } from 'preact';

interface TextFieldProps {
  label: string;
  placeholder: string;
  value: string;
  changed: (value: string) => void;
}

/** A field whose surroundings show what it is for, so that only screen readers get its label. */
export function TextField({ label, changed, ...rest }: TextFieldProps): VNode {
  return (
    <input {...rest} aria-label={label} spellcheck={false} onInput={(event) => changed(event.currentTarget.value)} />
  );
}
