import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { nodeScript, puppet, tempDir, textResult, tool } from '../support/index.js';
import { claudeCode, codex } from './clients.js';
import { newUser } from './user.js';

type User = Awaited<ReturnType<typeof newUser>>;

const SERVER = `
  import { createInterface } from 'node:readline';
  import { names } from './tools.mjs';
  for await (const line of createInterface(process.stdin)) {
    const { id, method } = JSON.parse(line);
    const result = {
      initialize: { protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo: { name: 'notes', version: '1' } },
      'tools/list': { tools: names.map((name) => ({ name, inputSchema: { type: 'object' } })) },
    }[method];
    const error = result ? undefined : { code: -32601, message: 'Unknown method' };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result, error }));
  }`;

/** Codex lists once, so these are all that its window ever has. */
async function toolsInCodexWindow(user: User) {
  const window = await user.open(codex);
  const tools = window.tools().filter((name) => name.startsWith('notes__'));
  await window.close();
  return tools;
}

it("an edit to a local server's second source file shows in the very next Codex window", async () => {
  const folder = tempDir();
  const offer = (...names: string[]) =>
    writeFileSync(join(folder, 'tools.mjs'), `export const names = ${JSON.stringify(names)};`);
  writeFileSync(join(folder, 'server.mjs'), SERVER);
  offer('add', 'drop');
  const user = await newUser('stdio', { mcpServers: { notes: nodeScript(join(folder, 'server.mjs')) } });
  expect(await toolsInCodexWindow(user)).toEqual(['notes__add', 'notes__drop']);

  offer('add', 'find');
  expect(await toolsInCodexWindow(user)).toEqual(['notes__add', 'notes__find']);
});

async function callInClaudeCode(user: User) {
  const window = await user.open(claudeCode);
  expect(await window.call('notes__add')).toContain('added');
  await window.close();
}

async function check(user: User) {
  expect(await user.run('check')).toMatchObject({ code: 0 });
}

it.each([
  { starter: "another client's window", start: callInClaudeCode },
  { starter: '`check`', start: check },
])('an upgrade behind an unchanged command shows in Codex once $starter has started the server', async ({ start }) => {
  let names = ['add', 'drop'];
  const notes = await puppet({
    handlers: {
      'tools/list': () => ({ tools: names.map((name) => tool(name)) }),
      'tools/call': () => textResult('added'),
    },
  });
  const user = await newUser('stdio', { mcpServers: { notes: notes.entry } });
  await start(user);
  expect(await toolsInCodexWindow(user)).toEqual(['notes__add', 'notes__drop']);

  names = ['add', 'find'];
  // The old list shows that Codex is served from what is saved, and that no file gives the upgrade away.
  expect(await toolsInCodexWindow(user)).toEqual(['notes__add', 'notes__drop']);
  await start(user);
  expect(await toolsInCodexWindow(user)).toEqual(['notes__add', 'notes__find']);
});
