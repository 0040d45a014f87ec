import { counted, print } from './output.js';
import { RemoteProxy } from './proxies/remote.js';
import type { AdminOptions } from './status.js';

export async function purge(glob: string, options: AdminOptions): Promise<void> {
  const purged = await new RemoteProxy(options.url, options.token).purge(glob);
  print(options, { purged }, () => [`Purged ${counted(purged, 'entry', 'entries')}`]);
}
