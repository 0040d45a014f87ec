import { defaultConfigFile } from '../../base/home.js';
import type { OutputOptions } from '../output.js';
import type { CommandTarget, Proxy } from './proxy.js';

export interface ProxyOptions extends OutputOptions {
  config?: string;
  client?: string;
  url?: string;
  token?: string;
}

export async function withProxy<T>(
  options: ProxyOptions,
  target: CommandTarget,
  work: (proxy: Proxy) => Promise<T>,
): Promise<T> {
  const proxy = await open(options, target);
  try {
    return await work(proxy);
  } finally {
    await proxy.close?.();
  }
}

async function open(
  { config = defaultConfigFile(), client, url, token }: ProxyOptions,
  target: CommandTarget,
): Promise<Proxy> {
  if (url !== undefined) return new (await import('./remote.js')).RemoteProxy(url, token);
  return new (await import('./local.js')).LocalProxy(config, target, client);
}
