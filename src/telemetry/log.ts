import { Redactor } from './redactor.js';

export const SEVERITIES = ['debug', 'info', 'warn', 'error', 'silent'] as const;
export type Severity = (typeof SEVERITIES)[number];
export type Fields = Record<string, string | number | boolean | undefined>;

export interface LogRecord extends Fields {
  level: Exclude<Severity, 'silent'>;
  message: string;
}

/** Keeps what is logged from `info` up, and the servers' output, for after the process has ended. */
export interface LogArchive {
  record(record: LogRecord): void;
  stderr(server: string, text: string): void;
}

const ROTATING_KEPT = 12;

/** Filters by level and blanks out secrets. Where the records go is the sink's business. */
export class Log {
  readonly debug = this.#write.bind(this, 'debug');
  readonly info = this.#write.bind(this, 'info');
  readonly warn = this.#write.bind(this, 'warn');
  readonly error = this.#write.bind(this, 'error');
  readonly #rotating = new Map<string, string[]>();
  readonly #permanentRedactor = new Redactor();
  #rotatingRedactor = new Redactor();

  constructor(
    private readonly sink: (record: LogRecord) => void,
    private readonly threshold: Severity = 'info',
    readonly archive?: LogArchive,
  ) {}

  /** Secrets are never forgotten: a replaced upstream may still echo its old one. */
  conceal(secrets: readonly string[]): void {
    for (const encoded of secrets.flatMap(encodings)) this.#permanentRedactor.add(encoded);
  }

  /** For secrets that `source` keeps replacing: only its latest few are remembered. */
  concealRotating(source: string, secrets: readonly string[]): void {
    const kept = new Set([...secrets, ...(this.#rotating.get(source) ?? [])]);
    this.#rotating.set(source, [...kept].slice(0, ROTATING_KEPT));
    this.#rotatingRedactor = new Redactor();
    for (const encoded of [...this.#rotating.values()].flat().flatMap(encodings)) this.#rotatingRedactor.add(encoded);
  }

  redact(text: string, mark = '[redacted]'): string {
    return this.#permanentRedactor.redact(this.#rotatingRedactor.redact(text, mark), mark);
  }

  #write(level: LogRecord['level'], message: string, fields: Fields = {}): void {
    const isShown = SEVERITIES.indexOf(level) >= SEVERITIES.indexOf(this.threshold);
    const archive = level === 'debug' ? undefined : this.archive;
    if (!isShown && !archive) return;
    const record: LogRecord = { level, message: this.redact(message) };
    for (const key in fields) {
      const value = fields[key];
      // Entries are looked up by these two, and a password may be the same word, such as "postgres".
      const isLabel = key === 'upstream' || key === 'state';
      record[key] = typeof value === 'string' && !isLabel ? this.redact(value) : value;
    }
    archive?.record(record);
    if (isShown) this.sink(record);
  }
}

/** The forms in which a secret may turn up in a message. */
function encodings(secret: string): string[] {
  if (/^[\w.-]*$/.test(secret)) return [secret];
  // An upstream's output is logged by the line, so each line of a key is a secret too.
  const lines = secret.split(/\r?\n/).filter((line) => line.length > 7);
  return [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(Buffer.from(secret).toString()), ...lines];
}
