import { SkillsClient } from '@modelcontextprotocol/client/ext/skills';
import { memorySkillFiles, skillEntry, SkillsExtension } from '@modelcontextprotocol/server/ext/skills';
import { describe, expect, it } from 'vitest';
import {
  cacheStatus,
  connect,
  type Era,
  ERAS,
  puppet,
  startHttpProxy,
  startProcess,
  type Target,
  textResource,
} from '../../support/index.js';
import { sdkServer } from '../../support/sdk-server.js';
import { openWindow, starts } from '../../windows/setup.js';

const SKILLS = 'io.modelcontextprotocol/skills';
const markdown = (name: string, body = '') => `---\nname: ${name}\ndescription: About ${name}\n---\n${body}`;

async function skillServer(transport: 'stdio' | 'http', body: string) {
  const files: Record<string, string | Uint8Array> = {
    'refunds/SKILL.md': markdown('refunds', `${body}: see skill://refunds/forms/a b.md\r\n`),
    'refunds/forms/a b.md': `\ufeff${body} `.repeat(5000),
    'refunds/forms/private/pay.md': 'Pay',
    'refunds/logo.png': Uint8Array.of(0x89, 0xff, 0),
    'hr/SKILL.md': markdown('hr'),
  };
  const catalog = await SkillsExtension.load(memorySkillFiles(files), { pageSize: 1 });
  const { entry } = await sdkServer(transport, [catalog]);
  const edit = (path: string, text: string) => {
    files[path] = text;
    return catalog.reload();
  };
  return { entry, edit };
}

/** Answers for whatever `skills` holds, and has no `directoryRead`. */
function skillPuppet(skills: object[], resources: string[] = []) {
  return puppet({
    capabilities: { resources: {}, extensions: { [SKILLS]: {} } },
    handlers: {
      'skills/list': () => ({ skills }),
      'resources/list': () => ({ resources: resources.map((uri) => ({ uri, name: uri })) }),
      'resources/read': ({ uri }) => textResource(uri, 'text'),
    },
  });
}

const skillsOf = async (target: Target, era: Era) =>
  new SkillsClient((await connect(target, { era, sdkLine: '2.x' })).sdk);
const uris = (entries: readonly { uri: string }[] | string) => (entries as { uri: string }[]).map(({ uri }) => uri);

/** All that a client can learn of the skills whose URIs begin with `prefix`, without that prefix. */
async function explore(client: SkillsClient, prefix = '') {
  const seen = [];
  for (const skill of (await client.list()).skills.filter(({ uri }) => uri.startsWith(prefix))) {
    const files = await Promise.all(uris(skill.resources).map((uri) => client.read(skill, uri)));
    expect(files.every(({ verified }) => verified)).toBe(true);
    const root = await client.readDirectory(skill.uri.replace('/SKILL.md', ''));
    seen.push({ skill, got: (await client.get(skill.uri)).skill, files, children: root.resources });
  }
  expect(seen).toHaveLength(2);
  return JSON.stringify(seen, (key, value) => (key === 'uri' ? value.slice(prefix.length) : value));
}

describe.each(ERAS)('a %s client', (era) => {
  it('gets the same verified skills from a server of each era as directly', async () => {
    const servers = { docs: await skillServer('http', 'Docs'), wiki: await skillServer('stdio', 'Wiki') };
    const mcpServers = {
      docs: { ...servers.docs.entry, protocol: 'modern' },
      wiki: { ...servers.wiki.entry, protocol: 'legacy' },
      plain: (await puppet()).entry,
    };
    const proxied = await skillsOf(await startHttpProxy({ mcpServers, cache: { ttl: '1h' } }), era);
    for (const [name, { entry }] of Object.entries(servers)) {
      const direct = await skillsOf('url' in entry ? entry : startProcess(entry), era);
      expect(await explore(proxied, `mcp://${name}/`)).toBe(await explore(direct));
    }
    for (const uri of ['mcp://docs/skill://none/SKILL.md', 'mcp://plain/skill://hr/SKILL.md', 'mcp://none/x']) {
      await expect(proxied.get(uri)).rejects.toMatchObject({ code: -32602 });
      await expect(proxied.readDirectory(uri)).rejects.toMatchObject({ code: -32602 });
    }
  });

  it('sees only the skills, files and directories that the rules allow', async () => {
    const { entry } = await skillServer('http', 'Docs');
    const rules = { allow: { resources: ['skill://refunds/*'] }, deny: { resources: ['*/private/*', '*.png'] } };
    const proxy = await startHttpProxy({ mcpServers: { docs: { ...entry, ...rules } } });
    const client = await skillsOf(proxy, era);
    const root = 'mcp://docs/skill://refunds';
    const { skills } = await client.list();
    expect(skills.map(({ resources }) => uris(resources))).toEqual([[`${root}/SKILL.md`, `${root}/forms/a%20b.md`]]);
    expect((await client.get(`${root}/SKILL.md`)).skill).toEqual(skills[0]);
    expect(uris((await client.readDirectory(root)).resources)).toEqual([`${root}/SKILL.md`, `${root}/forms`]);
    expect(uris((await client.readDirectory(`${root}/forms`)).resources)).toEqual([`${root}/forms/a%20b.md`]);
    const refusal = { code: -32602, message: expect.stringContaining('access rules') };
    await expect(client.get('mcp://docs/skill://hr/SKILL.md')).rejects.toMatchObject(refusal);
    await expect(client.readDirectory('mcp://docs/skill://hr')).rejects.toMatchObject(refusal);
    await expect(client.readDirectory(`${root}/forms/private`)).rejects.toMatchObject(refusal);
    const disguised = { uri: `${root}/SKILL.md`, URI: 'skill://hr/SKILL.md' };
    await expect((await connect(proxy, { era })).request('skills/get', disguised)).rejects.toThrow('"URI"');
  });

  it.each(['list', 'get'])('is served no cached file that differs from what %s gives, in any window', async (how) => {
    const { entry, edit } = await skillServer('http', 'Old');
    const config = { mcpServers: { docs: entry }, cache: { ttl: '1h' } };
    const [first, second] = [await openWindow(config, { era, sdkLine: '2.x' }), await openWindow(config, { era })];
    const client = new SkillsClient(first.sdk);
    const [main, form, logo] = ['SKILL.md', 'forms/a%20b.md', 'logo.png'].map(
      (path) => `mcp://docs/skill://refunds/${path}`,
    ) as [string, string, string];
    const manifest = async () =>
      how === 'get' ? (await client.get(main)).skill : (await client.list()).skills.find(({ uri }) => uri === main)!;
    await client.list();
    for (const uri of [main, form, logo]) await second.read(uri);

    // The edit changes no list of resources, so the server announces nothing.
    await edit('refunds/SKILL.md', markdown('refunds', 'New'));
    expect(await second.readText(main)).toContain('Old');
    const skill = await manifest();
    expect(await second.readText(main)).toContain('New');
    expect(await client.read(skill)).toMatchObject({ body: 'New', verified: true });
    for (const window of [first, second]) {
      for (const uri of [main, form, logo]) expect(cacheStatus(await window.read(uri))).toBe('hit');
    }

    // A file that is cached between two equal manifests.
    const pay = 'refunds/forms/private/pay.md';
    await edit(pay, 'Passing');
    await first.read(`mcp://docs/skill://${pay}`);
    await edit(pay, 'Pay');
    expect(await client.read(await manifest(), 'forms/private/pay.md')).toMatchObject({ text: 'Pay' });
  });
});

it('leaves out malformed skills, and lists the directories of a server that cannot', async () => {
  const good = await skillEntry('good', { 'SKILL.md': markdown('good'), 'notes/a.md': 'A', 'notes/b.md': 'B' });
  const files = good.resources as { uri: string }[];
  const variant = (at: number, change: object) =>
    JSON.parse(JSON.stringify({ ...good, ...change }).replaceAll('skill://good', `skill://${at}/good`));
  const bad = [
    { frontmatter: { name: 'other', description: 'x' } },
    { frontmatter: { name: 'good', description: '' } },
    { frontmatter: { ...good.frontmatter, metadata: { version: 1 } } },
    { resources: undefined },
    { resources: files.slice(1) },
    { resources: [...files, files[0]] },
    { resources: [...files, { ...files[0], uri: 'skill://good/../../../docs/skill://hr/SKILL.md' }] },
    { resources: files.map((file) => ({ ...file, digest: 'md5:0' })) },
  ].map((change, at) => variant(at, change));
  const odd = await skillPuppet([...bad, good, variant(9, { resources: 'dynamic' })]);
  const docs = await skillServer('http', 'Docs');
  const client = await skillsOf(await startHttpProxy({ mcpServers: { odd: odd.entry, docs: docs.entry } }), 'modern');
  expect(uris((await client.list()).skills)).toEqual(
    ['odd/skill://good', 'odd/skill://9/good', 'docs/skill://hr', 'docs/skill://refunds'].map(
      (root) => `mcp://${root}/SKILL.md`,
    ),
  );
  expect((await client.readDirectory('mcp://odd/skill://good')).resources).toMatchObject([
    { uri: 'mcp://odd/skill://good/SKILL.md' },
    { uri: 'mcp://odd/skill://good/notes', name: 'notes', mimeType: 'inode/directory' },
  ]);
  expect(odd.requests('resources/directory/read')).toEqual([]);
});

it('lists more skills than fit in one message', async () => {
  const notes = 'x'.repeat(100_000);
  const skills = Array.from({ length: 40 }, (_, at) => ({
    uri: `skill://s${at}/SKILL.md`,
    frontmatter: { name: `s${at}`, description: 'Large', notes },
    resources: 'dynamic',
  }));
  const client = await connect(await startHttpProxy({ mcpServers: { big: (await skillPuppet(skills)).entry } }), {
    era: 'modern',
  });
  expect((await client.request('skills/list')).nextCursor).toBeDefined();
  expect((await new SkillsClient(client.sdk).list()).skills).toHaveLength(40);
});

it('does not warm the files of skills', async () => {
  const skill = {
    uri: 'git://x/deploy/SKILL.md',
    frontmatter: { name: 'deploy', description: 'x' },
    resources: 'dynamic',
  };
  const server = await skillPuppet([skill], ['git://x/deploy/run.sh', 'skill://unlisted/a.md', 'git://x/readme']);
  await startHttpProxy({ mcpServers: { s: { ...server.entry, cache: [{ match: '*', ttl: '1h', warm: true }] } } });
  await expect
    .poll(() => uris(server.requests('resources/read').map(({ params }) => params)))
    .toEqual(['git://x/readme']);
});

it('advertises skills only if a server has them, and lists saved ones without starting any', async () => {
  const plain = await puppet({ capabilities: { resources: {} } });
  const docs = await skillPuppet([await skillEntry('hr', { 'SKILL.md': markdown('hr') })]);
  const without = await openWindow({ mcpServers: { plain: plain.entry } }, { era: 'modern' });
  expect(without.sdk.getServerCapabilities().extensions).toBeUndefined();
  await without.close();

  const config = { mcpServers: { plain: plain.entry, docs: docs.entry } };
  const earlier = await openWindow(config);
  for (const method of ['skills/list', 'resources/list']) await earlier.request(method);
  await earlier.close();
  const before = [starts(plain), starts(docs)] as const;
  const window = await openWindow(config);
  expect(window.sdk.getServerCapabilities().extensions).toEqual({ [SKILLS]: {} });
  expect(uris((await window.request('skills/list')).skills)).toEqual(['mcp://docs/skill://hr/SKILL.md']);
  expect([starts(plain), starts(docs)]).toEqual(before);
  await window.request('skills/list');
  expect([starts(plain), starts(docs)]).toEqual([before[0], before[1] + 1]);
  expect(plain.requests('skills/list')).toEqual([]);
});
