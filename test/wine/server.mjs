// A legacy server without dependencies, since Wine is slow to load them. With an argument, it saves that file when stdin ends.
import { writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const readOnly = (name) => ({ name, inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } });
const tools = {
  slow: () => sleep(400, 'the same'),
  echo: (args) => JSON.stringify(args),
  env: () => JSON.stringify(process.env),
  pid: () => `${process.pid}`,
  shout: () => new Promise((done) => process.stderr.write(`${'x'.repeat(8000)}\n`.repeat(20), () => done('shouted'))),
};
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'small', version: '1' },
  }),
  ping: () => ({}),
  'tools/list': () => ({ tools: Object.keys(tools).map(readOnly) }),
  'tools/call': async (call) => ({ content: [{ type: 'text', text: await tools[call.name](call.arguments) }] }),
};

createInterface({ input: process.stdin })
  .on('line', async (line) => {
    const { id, method, params } = JSON.parse(line);
    if (id === undefined) return;
    const answer = methods[method]
      ? { result: await methods[method](params) }
      : { error: { code: -32601, message: 'Method not found' } };
    console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
  })
  .on('close', () => {
    if (process.argv[2]) writeFileSync(process.argv[2], 'saved');
    if (process.env.LINGER) setInterval(() => {}, 1000);
  });
