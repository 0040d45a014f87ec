import { describe, expect, it } from 'vitest';
import { TRANSPORTS } from '../support/index.js';
import { handlers, textOf, usePair, type Side } from './pair.js';
import { CAPABILITIES } from './sides.js';

const TASK = { ttl: 60_000, createdAt: '2026-01-01T00:00:00Z', lastUpdatedAt: '2026-01-01T00:00:00Z' };

async function startResearch({ call }: Side, args: object) {
  const { task } = await call('simulate-research-query', args, { params: { task: { ttl: 60_000 } } });
  return task;
}

/** The proxy gives tasks ids of its own, so an outcome says only where the id stands. */
const withIdMasked = (outcome: object, taskId: string) => JSON.parse(JSON.stringify(outcome).replaceAll(taskId, 'ID'));

// Tasks are not translated between eras, and this server is legacy.
describe.each(TRANSPORTS)('tasks of server-everything over %s', (transport) => {
  describe('run by the server', () => {
    const compare = usePair(transport, { capabilities: CAPABILITIES, handlers });

    it('ask a question on the way to their result', async () => {
      const outcome = await compare(async (side) => {
        const { client, asked } = side;
        const { taskId, status } = await startResearch(side, { topic: 'python', ambiguous: true });
        const result = await client.request('tasks/result', { taskId });
        const ended = await client.request('tasks/get', { taskId });
        const { tasks } = await client.request('tasks/list');
        const announced = () => client.notified('notifications/tasks/status');
        await expect.poll(() => announced().at(-1)?.status).toBe('completed');
        return withIdMasked({ status, asked, result, ended, tasks, announced: announced() }, taskId);
      });
      expect(outcome).toMatchObject({ status: 'working', ended: { status: 'completed' }, tasks: [{ taskId: 'ID' }] });
      expect(textOf(outcome.result)).toContain('python (snake)');
    });

    it('can be cancelled', async () => {
      const outcome = await compare(async (side) => {
        const { taskId } = await startResearch(side, { topic: 'anything' });
        const cancelled = await side.client.request('tasks/cancel', { taskId });
        return withIdMasked({ cancelled, after: await side.client.request('tasks/get', { taskId }) }, taskId);
      });
      expect(outcome).toMatchObject({ cancelled: { taskId: 'ID' }, after: { status: 'cancelled' } });
    });
  });

  describe('run by the client', () => {
    // Each task is named after the request that began it, which is all that its result depends on.
    const begin = (taskId: string) => () => ({ task: { ...TASK, taskId, status: 'working' } });
    const compare = usePair(
      transport,
      {
        capabilities: {
          ...CAPABILITIES,
          tasks: { requests: { sampling: { createMessage: {} }, elicitation: { create: {} } } },
        },
        handlers: {
          'sampling/createMessage': begin('sampling/createMessage'),
          'elicitation/create': begin('elicitation/create'),
          'tasks/get': ({ taskId }) => ({ ...TASK, taskId, status: 'completed' }),
          'tasks/result': ({ taskId }) => handlers[taskId as keyof typeof handlers]({}),
        },
      },
      transport === 'http' ? { isolation: 'connection' } : {},
    );

    it.each([
      ['trigger-sampling-request-async', { prompt: 'Hello' }, 'Sampled'],
      ['trigger-elicitation-request-async', {}, 'Tester'],
    ])('answer %s', async (tool, args, answer) => {
      const { result, asked } = await compare(async ({ call, asked }) => ({ result: await call(tool, args), asked }));
      expect(asked.slice(1).map(({ method }) => method)).toEqual(['tasks/get', 'tasks/result']);
      expect(textOf(result)).toContain(answer);
    });
  });
});
