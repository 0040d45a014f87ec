// A server on SDK 2.x. Usage: second-line.mjs stdio | http
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, inputRequired, McpServer } from '@modelcontextprotocol/server';
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { createServer } from 'node:http';
import { z } from 'zod';
import { QUESTIONS, says } from './questions.mjs';

const store = new InMemoryTaskStore();
const tasks = new TasksExtension(store, { defaultPollIntervalMs: 20 });

function create() {
  const server = new McpServer(
    { name: 'second', version: '1' },
    { capabilities: { logging: {} }, extensions: [tasks] },
  );
  server.registerResource('note', 'note://1', {}, ({ href }) => ({ contents: [{ uri: href, blob: 'AAEC' }] }));
  server.registerTool('ask', { inputSchema: z.object({ kind: z.string() }) }, ({ kind }, { mcpReq }) =>
    mcpReq.requestState() === 'asked'
      ? says(mcpReq.inputResponses.answer)
      : inputRequired({ inputRequests: { answer: QUESTIONS[kind] }, requestState: 'asked' }),
  );
  server.registerTool('report', {}, async ({ mcpReq }) => {
    const { progressToken } = mcpReq._meta;
    await mcpReq.notify({ method: 'notifications/progress', params: { progressToken, progress: 1 } });
    await mcpReq.log('error', 'reported');
    return says('done');
  });
  const region = z.string().meta({ 'x-mcp-header': 'Region' });
  server.registerTool('locate', { inputSchema: z.object({ region }) }, says);
  server.registerTool('job', {}, async (context) => {
    const created = await tasks.create(context);
    setTimeout(() => void store.handle(created.taskId).complete(says('finished')), 20);
    return created;
  });
  return server;
}

if (process.argv[2] === 'stdio') serveStdio(create);
else {
  const http = createServer(toNodeHandler(createMcpHandler(create, { legacy: 'reject' })));
  http.listen(0, '127.0.0.1', () => console.error(`http://127.0.0.1:${http.address().port}/mcp`));
}
