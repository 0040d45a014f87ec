// What a server prints, as a person should read it.
const LAST_LINES = 10;
/** Blank lines, stack frames and an error's unset fields would push the error itself out of the last lines. */
const SAYS_LITTLE = /^\s*$|^\s+at |^\s+\w+: undefined,?$/;
// oxlint-disable-next-line no-control-regex
const TERMINAL_CODES = /\u001b\[[\d;?]*[A-Za-z]/g;

/** A line without colours and secrets. Of one that was drawn over, as by a progress bar, the last version. */
export function plainLine(line: string, redact: (text: string) => string): string {
  const blanked = redact(line);
  const plain = blanked.replace(TERMINAL_CODES, '');
  // A colour may have begun in the middle of a secret.
  const text = (plain === blanked ? plain : redact(plain)).trimEnd();
  return text.slice(text.lastIndexOf('\r') + 1);
}

/** The last lines that say something, each once: a start that is tried again prints everything again. */
export function lastLines(lines: string[]): string[] {
  return lines.filter((line, at) => !SAYS_LITTLE.test(line) && !lines.includes(line, at + 1)).slice(-LAST_LINES);
}
