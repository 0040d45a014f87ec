import { readdirSync } from 'node:fs';
import { expect, it } from 'vitest';
import { isRunning } from '../../src/base/processes.js';
import { windowsUser } from './user.js';

/** A client kills a proxy that takes longer. */
const CLIENT_WAITS_MS = 2000;

it.each([
  ['exit by themselves', {}],
  ['stay', { LINGER: '1' }],
])('lets twelve servers that %s save, and is gone before the client kills it', async (_, env) => {
  const user = windowsUser();
  const names = Array.from({ length: 12 }, (_, at) => `s${at}`);
  user.configure(Object.fromEntries(names.map((name) => [name, { ...user.server(`${name}.saved`), env }])));
  const window = await user.open();
  const pids = await Promise.all(names.map(async (name) => Number(await window.say(`${name}__pid`))));
  expect(readdirSync(user.project)).toEqual(['notes.txt']);

  const began = performance.now();
  expect(await window.close()).toMatchObject({ code: 0 });
  const took = Math.round(performance.now() - began);
  console.log(`The proxy was gone after ${took} ms`);
  expect(readdirSync(user.project).filter((name) => name.endsWith('.saved'))).toHaveLength(12);
  expect(pids.filter(isRunning)).toEqual([]);
  expect(took).toBeLessThan(CLIENT_WAITS_MS);
});
