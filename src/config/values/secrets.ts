import { unescape } from 'node:querystring';
import { SHORTEST_PASSWORD, SHORTEST_SECRET } from '../../base/secret-length.js';
import { addressesIn, loginPassword, settingsIn } from './connection-strings.js';

const SECRET_NAME =
  /secret|token|passw|passphrase|credential|(api|private|access|account).?key|authorization|cookie|signature|(^|[^a-z])(key|pat|pass|auth|bearer|jwt|dsn|sig)([^a-z]|$)|._pwd$/i;
const PASSWORD_NAME = /(password|passwd|passphrase|secret|^pwd|^pass)$/i;
const KEY_NAME = /(token|(api|access).?key)$/i;
const SWITCH = /^(true|false|yes|off|none|null|auto)$/i;
const ADDRESS_NAME = /ur[il]|endpoint|dsn|host|server|issuer|audience|domain|scope|conn|database|proxy|(^|_)db(_|$)/i;
const HEADERS_NAME = /headers?$|^-H$/i;
const PATH = /^(~|\.{1,2}|[a-z]:)?[\\/]/i;
const BASE64 = /^(?=.*\d)(?=.*[A-Z])[A-Za-z\d+/]{32,}={0,2}$/;
/** A word, a number, a date or a media type. */
const ORDINARY = /^([a-z_-]{1,15}|[\d.-]{1,10}|(application|text)\/.*)$/;
/** Words, as in `oauth2`, `accessToken` and `.well-known`. */
const WORDS = /^\.?[A-Za-z][a-z]{0,14}([A-Z._-][a-z]{2,14})*\d?$/;
const HEX_ID = /^[\da-f-]{32,}$/i;
/** Keys that begin with their issuer's mark, or have a long run of letters and digits in any case. */
const TOKEN =
  /^(sk|gh[pousr]|github_pat|glpat|xox[a-z])[-_][\w-]{12,}$|(^|[_.-])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16,}($|[_.=-])/i;
const SCHEME_AND_TOKEN = /\b(Bearer|Basic|Token) +([^\s,;"']+)/gi;

/** Whether it has a long run of letters in both cases and scattered digits, as generated keys do and names do not. */
function looksGenerated(text: string): boolean {
  const runs = /^[\w+=.~:-]+$/.test(text) ? (text.match(/[A-Za-z\d]{16,}/g) ?? []) : [];
  return runs.some((run) => /[a-z]/.test(run) && /[A-Z]/.test(run) && /\d[A-Za-z]+\d/.test(run));
}

/** For an argument, which may have no name to go by. */
const looksLikeToken = (text: string): boolean =>
  /^[\w+=.-]+$/.test(text) ? TOKEN.test(text) || HEX_ID.test(text) : BASE64.test(text) && !text.startsWith('/');

const hasSecretName = (name: string): boolean => SECRET_NAME.test(name);
const isPath = (text: string): boolean => PATH.test(text) && !BASE64.test(text);
const isOpaque = (text: string): boolean => !ORDINARY.test(text) && !WORDS.test(text) && !isPath(text);

/** A user name in a web address is often a token. */
export function isCredential(name: string, value: string): boolean {
  return (
    hasSecretName(name) ||
    /_(USERNAME|OTP|PASSWD)$/.test(name) ||
    (value.includes('@') && !/^(ssh:\/\/[^:@]+@|[/~])/.test(value))
  );
}

function parsedJson(text: string): unknown {
  try {
    return /^\s*[{[]/.test(text) ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

/** Gathers the values that must never be shown. */
export class Secrets {
  readonly #values = new Set<string>();

  /** A value that is a credential by its place in the config. A server may echo just the part that matters. */
  add(value: string | undefined): void {
    if (value === undefined || value.length < SHORTEST_SECRET || this.#values.has(value)) return;
    this.#values.add(value);
    if (!/[\s:=]/.test(value)) return;
    this.add(/^(?:Bearer|Basic|Token) +(\S+)$/i.exec(value)?.[1]);
    this.#addParts('', value);
  }

  /** A variable or option, which is secret if its name or its looks say so, and may hold secrets otherwise. */
  addNamed(name: string, value: string): void {
    const address = /^[\w+.:-]+:\/\//.test(value) && ADDRESS_NAME.test(name) && !PASSWORD_NAME.test(name);
    const named = SECRET_NAME.test(name) && !address && !isPath(value);
    if (named && (PASSWORD_NAME.test(name) || KEY_NAME.test(name))) this.#addPassword(value);
    else if (named || (looksGenerated(value) && !/id$/i.test(name))) this.add(value);
    this.#addParts(name, value);
  }

  /** A header or query parameter, which is secret unless it is plainly not. */
  addSent(name: string, value: string): void {
    if (SECRET_NAME.test(name) || !ORDINARY.test(value)) this.add(value);
    this.#addParts(name, value);
  }

  addUrl(url: URL): void {
    this.#addParts('', url.href);
  }

  /** Covers `--token X`, `--token=X`, `-e TOKEN=X`, `--header "Authorization: X"`, `--user me:X`, URLs and bare tokens. */
  addArguments(args: string[]): void {
    args.forEach((arg, index) => {
      const option = /^-[\w-]+$/.exec(args[index - 1] ?? '')?.[0] ?? '';
      if (!arg.startsWith('-')) this.addNamed(option, arg);
      if (!/^-|^[\w.-]+=[^=]/.test(arg) && looksLikeToken(arg) && !/id$/i.test(option)) this.add(arg);
      const [, name, value] = /^(?:--[\w-]+=(?=[\w-]+[=:](?!\/)))?([\w.-]+)(?:=|: *(?!\/))(.+)$/s.exec(arg) ?? [];
      if (name && value) this.addNamed(name, value);
      const [, joined, joinedValue] = /^(--[\w-]+)=(.+)$/s.exec(arg) ?? [];
      if (joined && joinedValue) this.#addParts(joined, joinedValue);
    });
  }

  /** A server that is given a user and a secret apart may send them, and so echo them, as Basic credentials. */
  addLogins(variables: ReadonlyMap<string, string>): void {
    const users = [...variables].filter(([name]) => /(user(name)?|email|login|client_id|sid)$/i.test(name));
    for (const secret of [...variables.values()].filter((value) => this.#values.has(value))) {
      for (const [, user] of users) this.#values.add(Buffer.from(`${user}:${secret}`).toString('base64'));
    }
  }

  list(): string[] {
    return [...this.#values];
  }

  /** What is known to be a password counts even if it is short. */
  #addPassword(value = ''): void {
    if (value.length >= SHORTEST_SECRET) this.add(value);
    else if (value.length >= SHORTEST_PASSWORD && !SWITCH.test(value)) this.#values.add(value);
  }

  #addParts(name: string, text: string): void {
    const json = parsedJson(text);
    if (json !== undefined) return this.#addJson(name, json);
    this.#addAddresses(name, text);
    this.#addPassword(loginPassword(text, ADDRESS_NAME.test(name)));
    for (const [key, value] of settingsIn(text)) {
      const suspect = /cookie/i.test(name) || SECRET_NAME.test(key);
      // `PWD` is a password to ODBC and a folder to a shell.
      const password = PASSWORD_NAME.test(key) && !(key === 'PWD' && isPath(value));
      if (password) this.#addPassword(value);
      else if (suspect && isOpaque(value) && !value.includes('://')) this.add(value);
    }
    for (const [, scheme = '', token = ''] of text.matchAll(SCHEME_AND_TOKEN)) {
      if (!WORDS.test(token)) this.add(token);
      if (/basic/i.test(scheme)) this.#addLogin(Buffer.from(token, 'base64').toString());
    }
    if (/^(-u|--user)$|auth$|credentials?$/i.test(name) && !/^\w+:[\\/]/.test(text)) this.#addLogin(text);
    const [, header, value] = (HEADERS_NAME.test(name) && /^([\w-]+): *(.+)$/.exec(text)) || [];
    if (header && value) this.addSent(header, value);
  }

  #addJson(name: string, json: unknown): void {
    if (Array.isArray(json)) {
      this.addArguments(json.filter((item) => typeof item === 'string'));
      for (const item of json) this.#addJson(name, item);
    } else if (typeof json === 'object' && json !== null) {
      for (const [key, member] of Object.entries(json)) {
        if (typeof member === 'string' && HEADERS_NAME.test(name)) this.addSent(key, member);
        else this.#addJson(key, member);
      }
    } else if (typeof json === 'string') {
      if (PASSWORD_NAME.test(name) || !ORDINARY.test(json)) this.addNamed(name, json);
    }
  }

  #addAddresses(name: string, text: string): void {
    const secretPath = SECRET_NAME.test(name) || /webhook/i.test(name);
    for (const { user, password, segments, query } of addressesIn(text)) {
      for (const spelling of [password, unescape(password)]) this.#addPassword(spelling);
      const credential = password || ORDINARY.test(user) ? '' : user;
      const keys = [user, ...segments].filter((part) => looksGenerated(part) || HEX_ID.test(part));
      const named = secretPath ? segments.filter((segment) => isOpaque(segment)) : [];
      for (const part of [credential, ...keys, ...named]) {
        this.add(part);
        this.add(unescape(part));
      }
      for (const [key, value] of query) {
        this.addSent(key, value);
        this.addSent(key, unescape(value.replaceAll('+', ' ')));
      }
    }
  }

  /** `user:password`. Some services take their key as the user, with a password that is empty or a filler. */
  #addLogin(login: string): void {
    const [, user = '', password] = /^([!-9;-~]*):([^\p{Cc}\ufffd]*)$/u.exec(login) ?? [];
    if (password === undefined) return;
    this.#addPassword(password);
    if (looksGenerated(user) || (password.length < 2 && !ORDINARY.test(user))) this.add(user);
  }
}
