import { expect, it } from 'vitest';
import {
  connect,
  isSystem,
  requireSystem,
  startHttpProxy,
  startStdioProxy,
  type Proxy,
  writeConfig,
} from '../../support/index.js';
import { isRunning, unruly } from '../../support/unruly.js';

it('reads through banners, CRLF, split characters and a flood on stderr', async () => {
  const client = await connect(await startHttpProxy({ mcpServers: { a: unruly({ noisy: true }).entry } }));
  expect(await client.readText('mcp://a/own://smile')).toBe('é🙂');
});

it('gives a server a minimal environment, network settings without passwords, and its own variables', async () => {
  const network = { HTTPS_PROXY: 'http://127.0.0.1:3128', SSL_CERT_FILE: '/certificates/company.pem' };
  const proxy = await startHttpProxy(
    {
      mcpServers: {
        a: { ...unruly().entry, env: { OWN: 'mine' } },
        b: { ...unruly().entry, env: { API_KEY: '${B_KEY}' } },
      },
    },
    { env: { ...network, B_KEY: 'secret-of-b', HTTP_PROXY: 'http://user:secret-word@127.0.0.1:3128' } },
  );
  const text = await (await connect(proxy)).readText('mcp://a/own://env');
  // Windows spells it Path.
  const given = JSON.parse(isSystem('posix') ? text : text.replace('"Path":', '"PATH":'));
  expect(given).toMatchObject({ ...network, OWN: 'mine', PATH: process.env.PATH });
  expect(text).not.toMatch(/secret-of-b|secret-word/);
});

const ENDINGS: Record<string, (proxy: Proxy) => unknown> = {
  'the end of stdin': ({ child }) => child.stdin.end(),
  SIGTERM: ({ child }) => child.kill('SIGTERM'),
  SIGINT: ({ child }) => child.kill('SIGINT'),
  'a reload': ({ configPath }) => writeConfig({ mcpServers: {} }, configPath),
};

it.for(Object.keys(ENDINGS))('ends every descendant at %s, behind a shell and deaf to signals', async (ending) => {
  requireSystem('posix', 'sh and signals');
  const { entry, pids } = unruly({ stubborn: true });
  const shell = { command: 'sh', args: ['-c', '"$@"; true', 'sh', entry.command, ...entry.args] };
  const proxy = startStdioProxy({ mcpServers: { a: shell } });
  await (await connect(proxy)).read('mcp://a/own://pid');
  expect(pids().filter(isRunning)).toHaveLength(3);
  ENDINGS[ending]!(proxy);
  await expect.poll(() => pids().filter(isRunning), { interval: 200 }).toEqual([]);
  await expect.poll(() => proxy.child.exitCode).toBe(ending === 'a reload' ? null : 0);
});
