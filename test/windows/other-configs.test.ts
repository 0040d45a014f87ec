// Windows whose configs differ, and that must still end each other's entries.
import { describe, expect, it } from 'vitest';
import { find, numbering, read } from '../cache/numbering.js';
import { gate, requireProgram, runCli, type TestClient } from '../support/index.js';
import { startRedis } from '../support/redis.js';
import { openWindow } from './setup.js';

const HTTP = { transport: 'http', era: 'modern' } as const;
const writes = { save: { resources: ['db://{id}', 'mcp://files/f://{id}'], tools: ['find'] } };
const reads = async (client: TestClient, prefix = 's') => [
  await read(client, 'db://1', prefix),
  await read(client, 'db://2', prefix),
];

describe('a declared write', () => {
  it('ends what it names under another name for its server, in memory and on disk, and nothing else', async () => {
    const [s, t] = [await numbering({ writes }, HTTP), await numbering({}, HTTP)];
    const config = { mcpServers: { s: s.entry, t: t.entry } };
    const reader = await openWindow(config);
    const writer = await openWindow({ mcpServers: { other: s.entry, t: t.entry } });
    await Promise.all([reads(reader), reads(reader, 't'), find(reader)]);
    await writer.call('other__save', { id: 1 });
    expect([await reads(reader), await find(reader), await reads(reader, 't')]).toEqual([
      ['miss', 'hit'],
      'miss',
      ['hit', 'hit'],
    ]);
    await writer.call('other__save', { id: 2 });
    expect(await reads(await openWindow(config))).toEqual(['hit', 'miss']);
  });

  it("ends what it names of a server that the writer's config lacks", async () => {
    const [s, files] = [await numbering({ writes }, HTTP), await numbering({}, HTTP)];
    const reader = await openWindow({ mcpServers: { s: s.entry, files: files.entry } });
    const writer = await openWindow({ mcpServers: { s: s.entry } });
    const look = () => Promise.all(['f://1', 'f://2', 'db://1'].map((uri) => read(reader, uri, 'files')));
    await look();
    await writer.call('s__save', { id: 1 });
    expect(await look()).toEqual(['miss', 'hit', 'hit']);
  });

  it('keeps what it names from being stored under another name while it runs', async () => {
    const { entry, state, upstream } = await numbering({ writes }, HTTP);
    const reader = await openWindow({ mcpServers: { s: entry } });
    const writer = await openWindow({ mcpServers: { other: entry } });
    const saving = gate();
    state.held = saving.opened;
    const saved = writer.call('other__save', { id: 1 });
    await expect.poll(() => upstream.requests('tools/call')).toHaveLength(1);
    expect([await reads(reader), await reads(reader)]).toEqual([
      ['bypass', 'miss'],
      ['bypass', 'hit'],
    ]);
    saving.open();
    await saved;
    expect(await reads(reader)).toEqual(['miss', 'hit']);
  });
});

describe('windows with and without Redis', () => {
  const command = requireProgram('redis-server');

  async function mixed() {
    const [redis, server] = [await startRedis(command), await numbering({ writes }, HTTP)];
    const mcpServers = { s: server.entry };
    const configs = { plain: { mcpServers }, team: { mcpServers, cache: { redis: redis.url } } };
    return { ...server, redis, configs };
  }

  it.each([
    ['plain', 'team'],
    ['team', 'plain'],
  ] as const)("a %s one ends a %s one's entries, and keeps it from storing meanwhile", async (from, to) => {
    const { configs, state, upstream } = await mixed();
    const [writer, reader] = [await openWindow(configs[from]), await openWindow(configs[to])];
    await expect.poll(() => reads(reader)).toEqual(['hit', 'hit']);
    await writer.call('s__save', { id: 1 });
    expect(await reads(reader)).toEqual(['miss', 'hit']);
    await writer.call('s__other');
    // A window bypasses the cache until it has reached Redis.
    expect(await reads(await openWindow(configs[to]))).not.toContain('hit');
    await expect.poll(() => reads(reader)).toEqual(['hit', 'hit']);

    const saving = gate();
    state.held = saving.opened;
    const saved = writer.call('s__other', { held: true });
    await expect.poll(() => upstream.requests('tools/call')).toHaveLength(3);
    expect(await reads(reader)).toEqual(['bypass', 'bypass']);
    saving.open();
    await saved;
  });

  it('a purge while no proxy runs ends what is in Redis for this machine', async () => {
    const { configs } = await mixed();
    const first = await openWindow(configs.team);
    await expect.poll(() => reads(first)).toEqual(['hit', 'hit']);
    await first.close();
    await runCli(['purge', 'db://1']);
    expect(await reads(await openWindow(configs.team))).toEqual(['miss', 'hit']);
  });

  it('a write is heard while Redis is down', async () => {
    const { configs, redis } = await mixed();
    const [writer, reader] = [await openWindow(configs.team), await openWindow(configs.plain)];
    await reads(reader);
    await redis.kill();
    await writer.call('s__save', { id: 1 });
    expect(await reads(reader)).toEqual(['miss', 'hit']);
  });
});
