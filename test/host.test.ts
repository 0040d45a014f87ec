import { createFederation } from 'mcp-federate';
import { describe, expect, it, vi } from 'vitest';
import { gate, onCleanup, startProcess } from './support/index.js';
import { never } from './support/unruly.js';

/** A program that embeds an empty federation. Its stdin stays open, and nothing calls `process.exit`. */
function embedder(body: string) {
  const source = `import { createFederation } from 'mcp-federate';
    const federation = createFederation({ mcpServers: {} });
    ${body}`;
  return startProcess({ command: process.execPath, args: ['--input-type=module', '--eval', source] });
}

describe('a program ends by itself after close()', () => {
  it('that came while it was starting to listen', async () => {
    const program = embedder(`federation.listen({ port: 0 }).catch((error) => console.error(error.message));
      await federation.close();`);
    expect(await program.exit).toMatchObject({ code: 0 });
    expect(program.stderr()).toContain('has been closed');
  });

  it('while its stdio client is still connected', async () => {
    const program = embedder(`process.stdin.once('data', () => federation.close());
      await federation.serveStdio();`);
    program.child.stdin!.write('{"jsonrpc":"2.0","id":1,"method":"ping"}\n');
    expect(await program.exit).toMatchObject({ code: 0 });
  });
});

describe('close()', () => {
  it('does not wait for an in-process server that never arrives', async () => {
    const asked = gate();
    const server = () => {
      asked.open();
      return never() as Promise<never>;
    };
    const federation = createFederation({ mcpServers: { a: { server } } }, { logLevel: 'silent' });
    await federation.listen({ port: 0 });
    await asked.opened;
    await expect(federation.close()).resolves.toBeUndefined();
  });

  it('leaves no interval behind, also after a port was refused', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onCleanup(() => vi.useRealTimers());
    const federation = createFederation({ mcpServers: {} }, { logLevel: 'silent' });
    const { url } = await federation.listen({ port: 0 });
    await expect(federation.listen({ port: Number(new URL(url).port) })).rejects.toThrow('EADDRINUSE');
    await federation.close();
    expect(vi.getTimerCount()).toBe(0);
  });
});
