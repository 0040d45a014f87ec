import { parseTemplate } from 'url-template';
import type { TestClient } from '../support/index.js';
import type { Subject } from './servers.js';

export const FIELD_BY_LIST = {
  'tools/list': 'tools',
  'prompts/list': 'prompts',
  'resources/list': 'resources',
  'resources/templates/list': 'resourceTemplates',
} as const;

export interface Transcript {
  instructions?: string;
  /** Before any tool was called. */
  lists: Record<(typeof FIELD_BY_LIST)[keyof typeof FIELD_BY_LIST], any[]>;
  exchanges: { method: string; params: any; result: any }[];
}

/** Uses everything a server offers. Any error ends it, so two equal errors can never pass for a match. */
export async function recordTranscript(client: TestClient, { samples = {}, calls = [] }: Subject): Promise<Transcript> {
  const capabilities = client.sdk.getServerCapabilities();
  const lists = {} as Transcript['lists'];
  for (const [method, field] of Object.entries(FIELD_BY_LIST)) {
    lists[field] = capabilities[method.split('/')[0]!] ? (await client.request(method))[field] : [];
  }

  const exchanges: Transcript['exchanges'] = [];
  async function exchange(method: string, params: object) {
    const result = await client.request(method, params);
    if (result.isError) throw new Error(`${JSON.stringify(params)} failed: ${JSON.stringify(result)}`);
    exchanges.push({ method, params, result });
    return result;
  }
  async function complete(ref: object, names: string[]) {
    if (!capabilities.completions) return;
    for (const name of names) {
      const argument = { name, value: samples[name]!.slice(0, 1) };
      await exchange('completion/complete', { ref, argument, context: { arguments: samples } });
    }
  }

  const uris: string[] = lists.resources.map(({ uri }) => uri);
  for (const { uriTemplate } of lists.resourceTemplates) {
    uris.push(parseTemplate(uriTemplate).expand(samples));
    await complete({ type: 'ref/resource', uri: uriTemplate }, uriTemplate.match(/\w+(?=})/g));
  }

  for (const prompt of lists.prompts) {
    const names: string[] = prompt.arguments?.map(({ name }: any) => name) ?? [];
    const args = Object.fromEntries(names.map((name) => [name, samples[name]]));
    await exchange('prompts/get', { name: prompt.name, arguments: args });
    await complete({ type: 'ref/prompt', name: prompt.name }, names);
  }

  // Through the proxy the second read comes from the cache, and the third must show what the tools wrote.
  for (const uri of [...uris, ...uris]) await exchange('resources/read', { uri });
  for (const [name, args = {}] of calls) {
    const { content } = await exchange('tools/call', { name, arguments: args });
    uris.push(...content.filter(({ type }: any) => type === 'resource_link').map(({ uri }: any) => uri));
  }
  for (const uri of uris) await exchange('resources/read', { uri });

  return { instructions: client.sdk.getInstructions(), lists, exchanges };
}
