// A 2.x SDK server that gives one resource a lifetime, and announces its changes.
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

let reads = 0;
const read = (uri) => ({ contents: [{ uri: uri.href, text: `${++reads}` }] });

serveStdio(() => {
  const server = new McpServer({ name: 'hinting', version: '1' }, { capabilities: { resources: { subscribe: true } } });
  server.registerResource('hinted', 'doc://hinted', { cacheHint: { ttlMs: 600_000 } }, read);
  server.registerResource('plain', 'doc://plain', {}, read);
  server.registerTool('announce', { annotations: { readOnlyHint: true } }, async () => {
    await server.server.sendResourceUpdated({ uri: 'doc://hinted' });
    return { content: [] };
  });
  return server;
});
