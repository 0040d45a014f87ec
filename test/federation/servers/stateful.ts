import { puppet, type PuppetOptions, type TestClient, textResult, tool } from '../../support/index.js';
import { never } from '../../support/unruly.js';
import { textOf } from '../../windows/setup.js';

const readOnly = { annotations: { readOnlyHint: true } };

/** A server that keeps a folder for each process or session. `wait` and `watch` never answer. */
export async function stateful(keys: object = {}, options: PuppetOptions = {}) {
  const folders = new WeakMap<object, string>();
  const upstream = await puppet({
    ...options,
    handlers: {
      'tools/list': () => ({ tools: [tool('set'), tool('wait'), tool('get', readOnly), tool('watch', readOnly)] }),
      'tools/call': ({ name, arguments: args }, { link }) => {
        if (name === 'wait' || name === 'watch') return never();
        if (name === 'set') folders.set(link, args.folder);
        return textResult(folders.get(link) ?? 'default');
      },
      ...options.handlers,
    },
  });
  const entry = { ...upstream.entry, ...keys };
  return { upstream, entry, config: { mcpServers: { s: entry } } };
}

export const set = (client: TestClient, folder: string) => client.call('s__set', { folder });
export const get = async (client: TestClient) => textOf(await client.call('s__get'));
