import { hash, randomUUID } from 'node:crypto';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { AuthorizationServerMetadata, OAuthClientInformationMixed } from '@modelcontextprotocol/client';
import { loginKey } from '../../config/sections/twins.js';
import type { HttpEndpoint } from '../../config/types.js';
import { homeFolder } from '../../base/home.js';
import { ignore } from '../../base/waiting.js';
import { replaceFilePatiently } from '../../base/system/files.js';
import { makePrivateFolder } from '../../base/system/private-files.js';

const VERSION = 1;
const MAY_BE_GONE = { throwIfNoEntry: false } as const;
// A crashed holder's lock goes stale after 10 s, and a live holder gives up on its requests within two minutes.
const LOCK_RETRIES = { retries: 3000, factor: 1, minTimeout: 50, maxTimeout: 100, randomize: true };

/** The authorization server of one upstream, and what to ask it for. */
export interface IssuerInfo {
  issuer: string;
  metadata?: AuthorizationServerMetadata;
  /** Set if the config names a login page that no metadata describes, so that its `iss` cannot be checked. */
  undescribed?: true;
  resource?: string;
  scope?: string;
}

export interface Tokens {
  access: string;
  refresh?: string;
  /** Both unset if the issuer did not say how long the token lasts. */
  renewAt?: number;
  expiresAt?: number;
}

/** Tokens are kept with the issuer that they came from, and are never shown to another. */
export interface Login extends IssuerInfo {
  /** Random for each browser login, and empty for client credentials, which the config identifies. */
  id: string;
  /** The id of the entry that logged in. It keeps the login when it gets a twin. */
  entry?: string;
  /** Set if the proxy registered itself. A configured client's secret stays in the config. */
  registration?: OAuthClientInformationMixed;
  /** Unset once the issuer has revoked them. */
  tokens?: Tokens;
}

/** A fault of a stored login that the user can mend. */
export class LoginError extends Error {
  constructor(
    readonly problem: string,
    readonly remedy: string,
  ) {
    super(`${problem}. ${remedy}`);
  }
}

/**
 * The places of an entry's login. `common` goes by the server alone, so that it outlasts a rename and serves every
 * config. `own` is for an entry that has a twin.
 */
export function loginPaths(endpoint: HttpEndpoint): { common: string; own: string } {
  const pathOf = (key: unknown[]): string =>
    join(homeFolder(), 'oauth', `${hash('sha256', JSON.stringify(key)).slice(0, 32)}.json`);
  const key = loginKey(endpoint);
  return { common: pathOf(key), own: pathOf([...key, endpoint.entry?.id]) };
}

/** The file that holds one entry's login, shared by every process of the user. */
export class LoginFile {
  readonly path: string;
  readonly #isOwn: boolean;

  constructor(endpoint: HttpEndpoint) {
    const { common, own } = loginPaths(endpoint);
    const { id, hasTwin = false, unreadable } = endpoint.entry ?? {};
    const owner = hasTwin || unreadable ? contentsOf(common)?.login?.entry : undefined;
    const isOthers = hasTwin ? owner !== id : !!unreadable?.some((other) => other === owner);
    this.#isOwn = newestOf(own) !== undefined || isOthers;
    this.path = this.#isOwn ? own : common;
  }

  read(): Login | undefined {
    const contents = contentsOf(this.path);
    if (contents) return contents.login;
    throw new LoginError(
      `its stored login ${newestOf(this.path)} is damaged or from a newer version`,
      'Delete it, and log in again',
    );
  }

  /** A reader sees the old login or the new, also after a crash. Call it under the lock. */
  async write(login: Login | null): Promise<void> {
    const temporary = `${this.path}.${randomUUID()}`;
    const spare = spareOf(this.path);
    const text = JSON.stringify({ version: VERSION, login });
    const options = { mode: 0o600, flush: true };
    try {
      await writeFile(temporary, text, options);
      // The issuer has already withdrawn the refresh token that the old file holds.
      await replaceFilePatiently(temporary, this.path).then(
        () => rm(spare, { force: true }).catch(ignore),
        () => writeFile(spare, text, options),
      );
    } finally {
      await rm(temporary, { force: true }).catch(ignore);
    }
  }

  async remove(): Promise<void> {
    for (const path of [this.path, spareOf(this.path)]) await rm(path, { force: true });
    // Without a file of its own, an entry that has lost its twin would go on under the twin's login.
    if (this.#isOwn) await this.write(null);
  }

  async locked<T>(work: () => Promise<T>): Promise<T> {
    try {
      makePrivateFolder(dirname(this.path));
    } catch (error) {
      throw new LoginError((error as Error).message, 'Set MCP_FEDERATE_HOME to a folder where tokens can be stored');
    }
    const { lock } = await import('proper-lockfile');
    // A lock lost while the machine slept is no reason to drop tokens that have already been issued.
    const release = await lock(this.path, { realpath: false, retries: LOCK_RETRIES, onCompromised: ignore });
    try {
      return await work();
    } finally {
      await release().catch(ignore);
    }
  }
}

/** Holds a login for as long as its file cannot be replaced. */
const spareOf = (path: string): string => `${path}.new`;

function newestOf(path: string): string | undefined {
  const [file, spare] = [path, spareOf(path)].map((each) =>
    existsSync(each) ? statSync(each, MAY_BE_GONE) : undefined,
  );
  if (spare && spare.mtimeMs >= (file?.mtimeMs ?? 0) && parse(spareOf(path))) return spareOf(path);
  return file && path;
}

/** Unset for a damaged file. */
function contentsOf(path: string): { login?: Login } | undefined {
  const newest = newestOf(path);
  return newest === undefined ? {} : parse(newest);
}

function parse(path: string): { login?: Login } | undefined {
  const text = readFileSync(path, 'utf8');
  try {
    const { version, login } = JSON.parse(text) as { version?: unknown; login?: Login | null };
    if (version === VERSION && login !== undefined) return { login: login ?? undefined };
  } catch {
    // The parser's message quotes the text, which holds tokens.
  }
  return undefined;
}
