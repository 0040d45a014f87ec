import {
  cliCommand,
  type ClientOptions,
  connect,
  type ProxyOptions,
  type Puppet,
  type Running,
  startProcess,
  startStdioProxy,
  type TestClient,
} from '../support/index.js';

export type Window = TestClient & { proxy: ReturnType<typeof startStdioProxy> };

/** An agent's window: a client with a stdio proxy of its own. Closing it waits until that has exited. */
export async function openWindow(config: object, options: ClientOptions & ProxyOptions = {}): Promise<Window> {
  return windowOf(startStdioProxy(config, { env: options.env, cwd: options.cwd, args: options.args }), options);
}

/** A window of the default config. */
export const openDefault = () => windowOf(startProcess(cliCommand(['serve'])));

async function windowOf<Proxy extends Running>(proxy: Proxy, options?: ClientOptions) {
  const client = await connect(proxy, options);
  return {
    ...client,
    proxy,
    close: () =>
      client
        .close()
        .then(() => proxy.exit)
        .then(() => {}),
  };
}

/** Opens a window, so that the catalogs are saved, and closes it. */
export async function visit(config: object, options?: ClientOptions & ProxyOptions) {
  const window = await openWindow(config, options);
  const names = await toolNames(window);
  for (const method of ['prompts/list', 'resources/list', 'resources/templates/list']) await window.request(method);
  await window.close();
  return names;
}

/** Without the proxy's own tools. */
export async function toolNames(client: TestClient): Promise<string[]> {
  const { tools } = await client.request('tools/list');
  return tools.map(({ name }: any) => name).filter((name: string) => name.includes('__'));
}

/** How many processes or sessions of the server have been spoken to. */
export const starts = (server: Puppet) => new Set(server.received.map(({ link }) => link)).size;

export const textOf = (result: any): string => result.content[0].text;

/** For a proxy's `env`: its clock is `ms` ahead. */
export const later = (ms: number) => ({
  NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(`const{now}=Date;Date.now=()=>now()+${ms}`)}`,
});
