import type { OutputOptions } from '../output.js';
import { UsageError } from '../usage-error.js';
import type { CommandTarget, Proxy } from './proxy.js';

export interface ProxyOptions extends OutputOptions {
  config?: string;
  url?: string;
  token?: string;
}

export async function withProxy(
  options: ProxyOptions,
  target: CommandTarget,
  work: (proxy: Proxy) => Promise<void>,
): Promise<void> {
  const proxy = await open(options, target);
  try {
    await work(proxy);
  } finally {
    await proxy.close?.();
  }
}

async function open({ config, url, token }: ProxyOptions, target: CommandTarget): Promise<Proxy> {
  if (url !== undefined) return new (await import('./remote.js')).RemoteProxy(url, token);
  if (config !== undefined) return new (await import('./local.js')).LocalProxy(config, target);
  throw new UsageError('Name a config with --config FILE, or a running proxy with --url URL');
}
