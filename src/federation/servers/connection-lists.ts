import type { KnownEras } from '../../protocol/handshake.js';
import type { Era, Topic } from '../../protocol/vocabulary.js';
import type { Channel } from '../../upstream/channel.js';
import { Catalog } from '../catalog/catalog.js';
import { SavedCatalog } from '../catalog/saved/saved-catalog.js';
import { Startup } from '../catalog/startup.js';
import { digestsOf } from '../names/skills.js';
import { type ConnectionFacts, dependsOnRoots, listKey } from '../sharing.js';
import type { ConnectionOptions } from './connection-options.js';
import type { Upstream } from './upstream.js';

interface Listed extends ConnectionFacts {
  readonly upstream: Upstream;
  sleep(because: string): Promise<void>;
}

export interface ConnectionLists {
  catalog: Catalog;
  /** Unset where lists are not saved. */
  saved: SavedCatalog | undefined;
  startup: Startup;
}

/** What earlier processes found of the server's eras. */
export const savedEras = ({ listDocuments }: Upstream): KnownEras => listDocuments?.record.eras ?? {};

/** Joins a connection's lists to the saved ones, to the cache and to its clients. */
export function listsOf<Connection extends Listed>(
  connection: Connection,
  channel: Channel,
  { limits, log, identity, events, allWrites, recent }: ConnectionOptions<Connection>,
): ConnectionLists {
  const { upstream, introduced } = connection;
  const { cache, name, listDocuments: documents } = upstream;
  const outdated = (kind: Topic): void => void cache.invalidate({ cause: 'list-changed', kind });
  const catalog: Catalog = new Catalog({
    channel,
    name,
    instance: identity.instance,
    limits,
    remote: 'url' in upstream.server.endpoint,
    memory: () => saved,
    hasState: () => connection.hasState,
    shown: (kind) => kind === 'tools' && startup.listed(),
    names: () => upstream.names,
    // Another server may have written to the folder or database that this one lists.
    writeCount: (topic) => cache.writeCount + (topic === 'resources' ? allWrites() : 0),
    changed: (topic) => events.listChanged(connection, topic),
    reported: (kind, problem) => log.warn(`${name}: ${kind}: ${problem}`, { upstream: name }),
    outdated,
    listedSkills: (current, former) => void cache.checkDigests(digestsOf(current), digestsOf(former)),
  });
  const saved =
    documents &&
    new SavedCatalog({
      documents,
      channel,
      catalog,
      outdated,
      key: (given, era = expectedEra(connection)) => listKey(connection, era, given),
      rootsKey: () => (introduced && dependsOnRoots(connection) ? channel.roots.keyForLists(introduced) : ''),
    });
  const startup = new Startup({
    channel,
    catalog,
    limits,
    recent,
    saved: documents && saved && { catalog: saved, documents },
    server: () => upstream.server,
    sleep: () => connection.sleep('it had been started unasked'),
  });
  return { catalog, saved, startup };
}

function expectedEra({ upstream, audience }: Listed): Era | undefined {
  const saved = savedEras(upstream);
  return upstream.eras.known(audience, saved) ?? upstream.eras.wanted(audience) ?? saved.era;
}
