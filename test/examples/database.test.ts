import { beforeAll, expect, it } from 'vitest';
import { connect, exampleServer, startProcess, type TestClient } from '../support/index.js';

let db: TestClient;
beforeAll(async () => {
  db = await connect(startProcess(exampleServer('database', '0')));
});

it('reads the schema', async () => {
  expect(await db.readText('schema://main')).toContain('CREATE TABLE users');
});

it('completes user ids', async () => {
  const { completion } = await db.request('completion/complete', {
    ref: { type: 'ref/resource', uri: 'db://users/{userId}/profile' },
    argument: { name: 'userId', value: '1' },
  });
  expect(completion.values).toEqual(['1', '123']);
});

it('changes only the fields that an update names', async () => {
  await db.call('update_profile', { userId: '2', bio: 'Edited' });
  expect(JSON.parse(await db.readText('db://users/2/profile'))).toEqual({ id: '2', name: 'User 2', bio: 'Edited' });
});

it('names an unknown user', async () => {
  await expect(db.read('db://users/9/profile')).rejects.toThrow('No user has the id 9');
  expect(await db.call('update_profile', { userId: '9', bio: '' })).toMatchObject({ isError: true });
});
