import { unescape } from 'node:querystring';

const SECRET_NAME =
  /secret|token|passw|passphrase|credential|api.?key|private.?key|access.?key|authorization|cookie|signature|(^|[^a-z])(key|pat|pass|auth|bearer|jwt|dsn|sig)([^a-z]|$)|._pwd$/i;
const PATH = /^(~|\.{1,2}|[a-z]:)?[\\/]/i;
const BASE64 = /^(?=.*\d)(?=.*[A-Z])[A-Za-z\d+/]{32,}={0,2}$/;
/** A word, a number, a date or a media type. */
const ORDINARY = /^([a-z_-]{1,15}|[\d.-]{1,10}|(application|text)\/.*)$/;

/** Blanking anything shorter would garble ordinary log text. */
const SHORTEST = 6;

/** Gathers the values that must never be shown. */
export class Secrets {
  readonly #values = new Set<string>();

  /** A value that is a credential by its place in the config. */
  add(value: string | undefined): void {
    if (value === undefined || value.length < SHORTEST) return;
    this.#values.add(value);
    this.add(/^(?:Bearer|Basic|Token) +(\S+)$/i.exec(value)?.[1]);
  }

  /** A variable or option, which is secret if its name says so. */
  addNamed(name: string, value: string): void {
    const url = value.includes('://') ? URL.parse(value) : null;
    if (url) this.addUrl(url);
    else if (SECRET_NAME.test(name) && (!PATH.test(value) || BASE64.test(value))) this.add(value);
  }

  /** A header or query parameter, which is secret unless it is plainly not. */
  addSent(name: string, value: string): void {
    if (SECRET_NAME.test(name) || !ORDINARY.test(value)) this.add(value);
  }

  addUrl(url: URL): void {
    const credential = url.password || (ORDINARY.test(url.username) ? '' : url.username);
    this.add(credential);
    this.add(unescape(credential));
    for (const [name, value] of url.searchParams) this.addSent(name, value);
    for (const [, name = '', encoded = ''] of url.search.matchAll(/([^?&=]+)=([^&]*)/g)) this.addSent(name, encoded);
  }

  /** Covers `--token X`, `--token=X`, `-e TOKEN=X`, `--header "Authorization: X"` and URLs. */
  addArguments(args: string[]): void {
    args.forEach((arg, index) => {
      const option = /^-[\w-]+$/.exec(args[index - 1] ?? '')?.[0] ?? '';
      if (!arg.startsWith('-')) this.addNamed(option, arg);
      const [, name, value] = /^(?:--[\w-]+=(?=[\w-]+[=:](?!\/)))?([\w.-]+)(?:=|: *(?!\/))(.+)$/s.exec(arg) ?? [];
      if (name && value) this.addNamed(name, value);
    });
  }

  /** Longest first, so that blanking one never leaves part of another. */
  list(): string[] {
    return [...this.#values].sort((a, b) => b.length - a.length);
  }
}
