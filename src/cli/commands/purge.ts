import { plural } from '../../base/format.js';
import { print, warn } from '../output.js';
import type { ProxyOptions } from '../proxies/open.js';
import { RemoteProxy } from '../proxies/remote.js';
import { askAll, describeProxy } from '../proxies/running.js';

export async function purgeCommand(glob: string, options: ProxyOptions): Promise<void> {
  const { url, token } = options;
  const purged = await (url === undefined ? purgeEverywhere(glob) : new RemoteProxy(url, token).purge(glob));
  print(options, { purged }, () => [`Purged ${plural(purged, 'entry', 'entries')}`]);
}

async function purgeEverywhere(glob: string): Promise<number> {
  let inMemory = 0;
  for (const { proxy, answer } of await askAll<{ purged: number }>({}, '/api/purge', { glob })) {
    if ('purged' in answer) inMemory += Number(answer.purged);
    else {
      warn(`${describeProxy(proxy.record)}: ${answer.error}`);
      // Any other proxy reads the local store's journal before its next hit.
      if (proxy.record.redis) process.exitCode = 1;
    }
  }
  const onDisk = await (await import('../stored.js')).purgeStored(glob);
  // Most entries are in both places.
  return Math.max(inMemory, onDisk);
}
