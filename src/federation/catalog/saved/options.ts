import type { Awaitable } from '../../../base/middleware.js';
import type { Era, Topic } from '../../../protocol/vocabulary.js';
import type { Channel } from '../../../upstream/channel.js';
import type { ListKey } from '../../sharing.js';
import type { Catalog } from '../catalog.js';
import type { ListDocuments } from './documents.js';

/** What saving and restoring need of a connection. */
export interface SavedOptions {
  documents: ListDocuments;
  channel: Channel;
  catalog: Catalog;
  /** The key for a server that was given these roots, and speaks `era` or else the one that is expected. */
  key(roots: string, era?: Era): ListKey;
  /** Names the roots that the server goes by. Empty for a client without any, and unset if they are not known. */
  rootsKey: () => Awaitable<string | undefined>;
  outdated(topic: Topic): void;
}
