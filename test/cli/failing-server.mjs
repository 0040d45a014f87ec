import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const mode = readFileSync(process.argv[2], 'utf8');
const password = process.env.DB_PASSWORD;
console.error('\u001b[2Jconnecting');
if (mode === 'refuse') throw new Error(`password ${password} was refused`);

const flood = () => new Promise((done) => process.stderr.write(`${'noise '.repeat(100)}\n`.repeat(2000), done));
const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'db', version: '1' },
  }),
  ping: () => ({}),
  'tools/list': () => ({
    tools: [
      { name: 'query', inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } },
      { name: 'crash', inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } },
    ],
  }),
  'tools/call': async ({ name }) => {
    if (name === 'crash') {
      console.error(`out of memory with ${password}`);
      process.exit(3);
    }
    if (mode === 'flood') await flood();
    return { content: [{ type: 'text', text: `${process.pid}` }] };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const answer = results[method]
    ? { result: await results[method](params) }
    : { error: { code: -32601, message: 'Method not found' } };
  console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
}
