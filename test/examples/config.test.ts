import { expect, it } from 'vitest';
import { cliCommand, connect, startHttpServer } from '../support/index.js';

it('serves the three examples from config/example.json, caching the slow one only', async () => {
  const proxy = await startHttpServer(cliCommand(['serve', '--config', 'config/example.json', '--port', '0']));
  const client = await connect(proxy);
  const secondRead = async (uri: string) => {
    await client.read(uri);
    return (await client.read(uri))._meta['mcp-federate/cache'].status;
  };

  expect(await secondRead('mcp://db/db://users/42/profile')).toBe('hit');
  expect(await secondRead('mcp://app/status://health')).not.toBe('hit');
  expect(await client.readText('mcp://app/file://readme')).toContain('# Example app');
  expect(await client.readText('mcp://files/file:///src/index.ts')).toContain('createFederation');
});
