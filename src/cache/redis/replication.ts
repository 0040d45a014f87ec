import { hash } from 'node:crypto';
import type { ServerConfig } from '../../config/types.js';
import type { Origin } from '../flight.js';
import { Journal, type JournalSetting } from './journal.js';
import { KEY_PREFIX, type RedisLink } from './link.js';
import { SharedEntries } from './shared-entries.js';

/** What one upstream's cache shares with the same upstream's caches on other replicas. */
export class Replication {
  readonly journal: Journal;
  readonly #entries: SharedEntries;

  constructor(
    readonly link: RedisLink,
    private readonly server: ServerConfig,
    login: string,
    local: Pick<JournalSetting, 'qualify' | 'apply' | 'lease'>,
  ) {
    const { name, endpoint } = server;
    // Invalidations go by address alone, so that they still reach everyone while a new config is being rolled out.
    const address = 'url' in endpoint ? endpoint.url : 'command' in endpoint ? [endpoint.command, endpoint.args] : '';
    const key = `${KEY_PREFIX}:journal:${hash('sha256', JSON.stringify([name, address]), 'base64url')}`;
    this.journal = new Journal({ ...local, link, key });
    const identity = endpoint.type === 'in-process' ? '' : hash('sha256', JSON.stringify([server, login]));
    this.#entries = new SharedEntries(link, this.journal, identity);
  }

  /** A legacy server's answers may depend on its connection, and nothing tells one in-process server from another. */
  entriesOf({ greeting }: Origin): SharedEntries | undefined {
    const { isolation, endpoint } = this.server;
    const alike = greeting?.era === 'modern' || isolation === 'shared';
    return alike && endpoint.type !== 'in-process' ? this.#entries : undefined;
  }
}
