// A server on SDK 1.x. Usage: first-line.mjs stdio | http | sse
import { InMemoryTaskStore } from '@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { z } from 'zod';
import { QUESTIONS, says } from './questions.mjs';

function create() {
  const capabilities = { logging: {}, tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } } };
  const server = new McpServer({ name: 'first', version: '1' }, { capabilities, taskStore: new InMemoryTaskStore() });
  server.registerResource('note', 'note://1', {}, ({ href }) => ({ contents: [{ uri: href, blob: 'AAEC' }] }));
  server.registerTool('ask', { inputSchema: { kind: z.string() } }, async ({ kind }, { sendRequest }) => {
    const { method, params } = QUESTIONS[kind];
    const id = kind === 'url' ? { elicitationId: 'login' } : {};
    return says(await sendRequest({ method, params: { ...params, ...id } }, z.any()));
  });
  server.registerTool('report', {}, async ({ sendNotification, _meta }) => {
    await sendNotification({ method: 'notifications/progress', params: { ..._meta, progress: 1 } });
    await sendNotification({ method: 'notifications/message', params: { level: 'error', data: 'reported' } });
    return says('done');
  });
  server.experimental.tasks.registerToolTask(
    'job',
    { execution: { taskSupport: 'required' } },
    {
      async createTask({ taskStore }) {
        const task = await taskStore.createTask({ pollInterval: 20 });
        setTimeout(() => void taskStore.storeTaskResult(task.taskId, 'completed', says('finished')), 20);
        return { task };
      },
      getTask: ({ taskId, taskStore }) => taskStore.getTask(taskId),
      getTaskResult: ({ taskId, taskStore }) => taskStore.getTaskResult(taskId),
    },
  );
  return server;
}

const sessions = new Map();
const ROUTES = {
  async http(request, response) {
    let transport = sessions.get(request.headers['mcp-session-id']);
    if (!transport) {
      const onsessioninitialized = (id) => sessions.set(id, transport);
      transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized });
      await create().connect(transport);
    }
    await transport.handleRequest(request, response);
  },
  async sse(request, response) {
    if (request.method === 'GET') {
      const transport = new SSEServerTransport('/messages', response);
      sessions.set(transport.sessionId, transport);
      return create().connect(transport);
    }
    const transport = sessions.get(request.url.split('sessionId=')[1]);
    return transport ? transport.handlePostMessage(request, response) : response.writeHead(404).end();
  },
};

if (process.argv[2] === 'stdio') await create().connect(new StdioServerTransport());
else {
  const http = createServer(ROUTES[process.argv[2]]);
  http.listen(0, '127.0.0.1', () => console.error(`http://127.0.0.1:${http.address().port}/mcp`));
}
