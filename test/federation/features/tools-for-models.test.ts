// What stands between a tool and a model, apart from the size of its results.
import { expect, it } from 'vitest';
import { createFederation, RpcError } from '../../../src/index.js';
import { onCleanup, puppet, runCli, textResource, textResult, tool, writeConfig } from '../../support/index.js';
import { openWindow, textOf, toolNames } from '../../windows/setup.js';

async function offering(...tools: { name: string }[]) {
  const handlers = {
    'tools/list': () => ({ tools }),
    'resources/read': ({ uri }: any) => textResource(uri, 'confidential'),
    'tools/call': ({ name }: any) =>
      tools.some((each) => each.name === name) ? textResult('ran') : { ...textResult('No such tool'), isError: true },
  };
  return (await puppet({ handlers })).entry as any;
}

it('middleware sees read_resource as a read of its URI', async () => {
  const seen: string[] = [];
  const guard = (next: any) => (call: any) => {
    seen.push(`${call.method} ${call.params.uri}`);
    if (call.params.uri?.includes('salary')) throw new RpcError(-32000, 'refused');
    return next(call);
  };
  const federation = createFederation(
    { mcpServers: { s: await offering() } },
    { middleware: [guard], logLevel: 'silent' },
  );
  onCleanup(() => federation.close());
  expect(await federation.callTool('read_resource', { uri: 'mcp://s/hr://salary' })).toMatchObject({
    ...textResult('refused'),
    isError: true,
  });
  expect(seen).toEqual(['resources/read mcp://s/hr://salary']);
});

it('a tool that demands approval stays listed, and does not run through call_tool', async () => {
  const pay = tool('pay', { _meta: { 'anthropic/requiresUserInteraction': true } });
  const window = await openWindow({ toolSearch: true, mcpServers: { s: await offering(pay, tool('look')) } });
  expect(await toolNames(window)).toEqual(['s__pay']);
  expect(textOf(await window.call('call_tool', { name: 's__pay' }))).toContain('Call it directly');
  expect(textOf(await window.call('s__pay'))).toBe('ran');
});

it("the start of find_tools' description names every server, and call_tool takes arguments as a string", async () => {
  const many = await offering(...Array.from({ length: 200 }, (_, at) => tool(`create_something_${at}`)));
  const mcpServers = { first: many, last: many, jira: { command: 'no-such-program' } };
  const { tools } = await (await openWindow({ toolSearch: true, mcpServers })).request('tools/list');
  expect(tools[0].description.slice(0, 2048)).toContain('first, last, jira (failing)');
  expect(tools[2].inputSchema.properties.arguments.anyOf).toContainEqual({ type: 'string' });
});

it('a wrapper names the tool that a nearly right name stands for', async () => {
  const read = tool('read-page', { annotations: { readOnlyHint: true } });
  const window = await openWindow({
    toolSearch: true,
    mcpServers: { 'Team-Wiki': await offering(read, tool('other')) },
  });
  for (const name of [
    'read_page',
    'team-wiki__read_page',
    'Team_Wiki.read-page',
    'mcp__federate__team-wiki__read-page',
    'team-wiki__raed-page',
  ]) {
    for (const wrapper of ['call_tool', 'call_read_only_tool']) {
      expect((await window.call(wrapper, { name })).content.at(-1).text).toContain(
        'Did you mean team-wiki__read-page?',
      );
    }
  }
});

it('no listed name begins with a digit or a hyphen, and rules go by the name without the mark', async () => {
  const entry = await offering(tool('get'), tool('drop'));
  const window = await openWindow({
    mcpServers: { '1vault': { ...entry, deny: { tools: ['1vault__drop'] } }, '@acme': entry },
  });
  expect(await toolNames(window)).toEqual(['_1vault__get', '_-acme__get', '_-acme__drop']);
  for (const name of ['_1vault__get', '1vault__get']) expect(textOf(await window.call(name))).toBe('ran');
  await expect(window.call('_1vault__drop')).rejects.toThrow('do not allow');
});

it('check names the tools whose schemas model APIs refuse', async () => {
  const schemas = {
    fine: { properties: { ids: { type: 'array', items: {} } } },
    union: { oneOf: [{ required: ['id'] }] },
    key: { properties: { 'filter[state]': {} } },
    list: { properties: { ids: { type: 'array' } } },
  };
  const tools = Object.entries(schemas).map(([name, more]) => tool(name, { inputSchema: { type: 'object', ...more } }));
  const { stdout } = await runCli(['check', '--config', writeConfig({ mcpServers: { s: await offering(...tools) } })]);
  expect(JSON.parse(stdout).warnings.map((warning: string) => /tool "(\w+)"/.exec(warning)![1])).toEqual([
    'union',
    'key',
    'list',
  ]);
});
