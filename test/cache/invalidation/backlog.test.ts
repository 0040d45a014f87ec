// What an idle window does with the writes that others have made meanwhile.
import { expect, it } from 'vitest';
import { openWindow } from '../../windows/setup.js';
import { numbering, read } from '../numbering.js';

it.each([
  ['a few wildcards end only what they name', 'db://{id}*', 10, false, 'hit'],
  ['many exact names end only what they name', 'db://{id}', 40, false, 'hit'],
  ['many wildcards end all that is in memory', 'db://{id}*', 40, false, 'miss'],
  ['many wildcards leave what they do not name on disk', 'db://{id}*', 40, undefined, 'hit'],
])('%s', async (_, glob, count, disk, untouched) => {
  const { entry } = await numbering({ writes: { save: { resources: [glob] } } }, { transport: 'http', era: 'modern' });
  const config = { mcpServers: { s: entry }, cache: { disk } };
  const [idle, busy] = [await openWindow(config), await openWindow(config)];
  const reads = async () => [await read(idle, 'db://0'), await read(idle, 'db://other')];
  await reads();
  for (let id = 0; id < count; id++) await busy.call('s__save', { id });
  expect(await reads()).toEqual(['miss', untouched]);
});
