import { hash, randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { AuthorizationServerMetadata, OAuthClientInformationMixed } from '@modelcontextprotocol/client';
import type { HttpEndpoint } from '../../config/types.js';
import { homeFolder } from '../../base/home.js';
import { ignore } from '../../base/waiting.js';
import { replaceFilePatiently } from '../../base/system/files.js';
import { makePrivateFolder } from '../../base/system/private-files.js';

const VERSION = 1;
// A crashed holder's lock goes stale after 10 s, and a live holder gives up on its requests well within a minute.
const LOCK_RETRIES = { retries: 600, factor: 1, minTimeout: 50, maxTimeout: 100, randomize: true };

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

/** The file that holds one upstream's login, shared by every process of the user. */
export class LoginFile {
  readonly path: string;

  constructor({ url, oauth }: HttpEndpoint) {
    const key = [url, oauth?.grant ?? 'authorization_code', oauth?.clientId, oauth?.scopes?.toSorted()];
    this.path = join(homeFolder(), 'oauth', `${hash('sha256', JSON.stringify(key)).slice(0, 32)}.json`);
  }

  read(): Login | undefined {
    if (!existsSync(this.path)) return undefined;
    const text = readFileSync(this.path, 'utf8');
    try {
      const { version, login } = JSON.parse(text) as { version?: unknown; login?: Login };
      if (version === VERSION && login) return login;
    } catch {
      // The parser's message quotes the text, which holds tokens.
    }
    throw new LoginError(
      `its stored login ${this.path} is damaged or from a newer version`,
      'Delete it, and log in again',
    );
  }

  /** A reader sees the old login or the new, also after a crash. Call it under the lock. */
  async write(login: Login): Promise<void> {
    const temporary = `${this.path}.${randomUUID()}`;
    try {
      await writeFile(temporary, JSON.stringify({ version: VERSION, login }), { mode: 0o600, flush: true });
      await replaceFilePatiently(temporary, this.path);
    } finally {
      await rm(temporary, { force: true });
    }
  }

  remove(): Promise<void> {
    return rm(this.path, { force: true });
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
