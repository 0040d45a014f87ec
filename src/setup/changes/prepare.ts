import { ConfigError } from '../../config/errors.js';
import { type Edit, edited } from '../../config/files/edit/edit.js';

/** One write to one file, on behalf of one client. */
export interface Step {
  client: string;
  file: string;
  edits: Edit[];
}

export interface PreparedStep extends Step {
  /** Undefined if the step creates the file. */
  before: Buffer | undefined;
  after: Buffer;
}

export interface Prepared {
  steps: PreparedStep[];
}

/** Works out what each step writes, from the bytes that the plan was made of. Throws if an edit cannot be made. */
export function prepare(steps: Step[], read: Map<string, Buffer | undefined>): Prepared {
  const contents = new Map(read);
  const prepareStep = (step: Step): PreparedStep => {
    const before = contents.get(step.file);
    const after = Buffer.from(edited(step.file, textOf(step.file, before), step.edits));
    contents.set(step.file, after);
    return { ...step, before, after };
  };
  return { steps: steps.filter(({ edits }) => edits.length > 0).map(prepareStep) };
}

/** Keeps the byte-order mark, and refuses bytes that would not be written back as they are. */
export function textOf(file: string, bytes: Buffer | undefined): string {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new ConfigError(`${file} cannot be edited: it is not UTF-8 text.`);
  }
}
