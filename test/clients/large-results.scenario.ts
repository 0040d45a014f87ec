import { expect, it } from 'vitest';
import { puppet, textResult, tool } from '../support/index.js';
import { CLIENTS } from './clients.js';
import { newUser } from './user.js';

const rows = Array.from({ length: 5000 }, (_, id) => ({ id, email: `user${id}@example.com`, note: `note-${id * 7}` }));

it.each(CLIENTS)('$name gets one row out of 5,000 in two calls', async (client) => {
  const outputSchema = { type: 'object', properties: { rows: { type: 'array' } }, required: ['rows'] };
  const db = await puppet({
    handlers: {
      'tools/list': () => ({ tools: [tool('query', { outputSchema })] }),
      'tools/call': () => ({ ...textResult(JSON.stringify(rows)), structuredContent: { rows } }),
    },
  });
  const user = await newUser('stdio', { mcpServers: { db: db.entry }, largeResults: true, resourceTools: false });
  const window = await user.open(client);
  const outline = await window.call('db__query', {});
  expect(outline.length).toBeLessThan(12_000);
  expect(outline).not.toContain('note-30247');
  const uri = /mcp-federate:\/\/results\/[\w-]+/.exec(outline)![0];
  const row = await window.call('read_resource', { uri, find: 'user4321@example.com' });
  expect(row).toContain('note-30247');
  expect(row.length).toBeLessThan(2000);
  await window.close();
});
