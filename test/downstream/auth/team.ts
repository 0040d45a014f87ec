import { randomUUID } from 'node:crypto';
import { type Era, type Exchange, puppet, textResource, textResult, tool } from '../../support/index.js';

export const NAMES = ['alice', 'bob'] as const;
export type Name = (typeof NAMES)[number];
export const otherThan = (name: Name): Name => (name === 'alice' ? 'bob' : 'alice');

export const TASKS_EXTENSION = { extensions: { 'io.modelcontextprotocol/tasks': {} } };
export const RELATED_TASK = 'io.modelcontextprotocol/related-task';
const OWNERS = [...NAMES, 'common'];

/** A client that may use, of the server `up`, what bears its own name and what is common. */
export const teamMember = (name: Name) => ({
  token: `token-of-${name}`,
  servers: ['up', `${name}-vault`],
  allow: {
    resources: [`mcp://up/doc://${name}/*`, 'mcp://up/doc://common/*'],
    tools: [`up__${name}_*`, 'up__common_*', 'find_resources', 'read_resource'],
    prompts: [`up__${name}_*`],
  },
});

/** An upstream that shows everybody everything, so that only the proxy keeps callers apart. */
export function carelessServer(era: Era, transport: 'stdio' | 'http') {
  const tasks = new Map<string, object>();
  const link = (owner: string) => ({ type: 'resource_link', name: owner, uri: `doc://${owner}/1` });
  const task = ({ taskId }: any) => tasks.get(taskId) ?? Promise.reject(new Error('No such task'));

  function startTask({ arguments: { label } }: any) {
    const taskId = `${tasks.size}`;
    const state = { taskId, status: 'working', statusMessage: label, createdAt: '2026-01-01T00:00:00Z', ttl: null };
    tasks.set(taskId, state);
    return era === 'legacy' ? { task: state } : { resultType: 'task', ...state };
  }

  async function ask({ arguments: { label }, inputResponses, requestState }: any, exchange: Exchange) {
    const params = { message: label, requestedSchema: { type: 'object', properties: { by: { type: 'string' } } } };
    if (era === 'legacy') {
      return textResult(`${label} ${(await exchange.ask('elicitation/create', params)).content.by}`);
    }
    if (inputResponses) return textResult(`${requestState} ${inputResponses.q.content.by}`);
    return {
      resultType: 'input_required',
      requestState: label,
      inputRequests: { q: { method: 'elicitation/create', params } },
    };
  }

  function work({ arguments: { label }, _meta }: any, exchange: Exchange) {
    if (_meta?.progressToken !== undefined) {
      exchange.notify('notifications/progress', { progressToken: _meta.progressToken, progress: 1, message: label });
    }
    exchange.notify('notifications/message', { level: 'error', data: label });
    return { content: [...textResult(label).content, ...NAMES.map(link)] };
  }

  return puppet({
    era,
    transport,
    capabilities: {
      tools: {},
      prompts: {},
      resources: { subscribe: true },
      completions: {},
      logging: {},
      tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } },
      ...TASKS_EXTENSION,
    },
    handlers: {
      'resources/list': () => ({ resources: OWNERS.map((name) => ({ name, uri: `doc://${name}/1` })) }),
      'resources/templates/list': () => ({
        resourceTemplates: NAMES.map((name) => ({ name, uriTemplate: `doc://${name}/{id}` })),
      }),
      'resources/read': ({ uri }) =>
        uri === 'doc://common/folder'
          ? { contents: NAMES.map((name) => ({ uri: `doc://${name}/1`, text: name })) }
          : textResource(uri, randomUUID()),
      'tools/list': () => ({
        tools: ['alice_work', 'bob_work', 'common_ask', 'common_task'].map((name) =>
          tool(name, { annotations: { readOnlyHint: true } }),
        ),
      }),
      'tools/call': (params, exchange) => {
        if (params.name === 'common_ask') return ask(params, exchange);
        return params.name === 'common_task' ? startTask(params) : work(params, exchange);
      },
      'prompts/list': () => ({ prompts: NAMES.map((name) => ({ name: `${name}_prompt` })) }),
      'prompts/get': () => ({ messages: NAMES.map((name) => ({ role: 'user', content: link(name) })) }),
      'completion/complete': ({ ref }) => ({ completion: { values: [ref.name ?? ref.uri] } }),
      'tasks/list': () => ({ tasks: [...tasks.values()] }),
      'tasks/get': task,
      'tasks/cancel': task,
      'tasks/update': task,
      'tasks/result': task,
    },
  });
}
