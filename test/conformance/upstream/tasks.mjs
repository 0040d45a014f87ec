import { ProtocolErrorCode } from '@modelcontextprotocol/server';
import { declaresTasksExtension, InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { says } from './content.mjs';
import { askField, askName, gather } from './input.mjs';

const store = new InMemoryTaskStore();
export const tasks = new TasksExtension(store, { defaultPollIntervalMs: 100 });

/** Answers with a task that ends as `work` does: completed with its result, or failed with its error. */
async function startTask(ctx, work) {
  const created = await tasks.create(ctx);
  const task = store.handle(created.taskId);
  work(task).then(
    (result) => task.complete(result),
    ({ message }) => task.signal.aborted || task.fail({ code: ProtocolErrorCode.InternalError, message }),
  );
  return created;
}

export function registerTaskTools(server) {
  const register = (name, description, shape, handler) =>
    server.registerTool(name, { description, inputSchema: z.object(shape) }, handler);

  register('greet', 'Never becomes a task', { name: z.string() }, ({ name }) => says(`Hello, ${name}!`));

  const computation = { seconds: z.number(), label: z.string().optional() };
  register('slow_compute', 'Waits, as a task if the client allows', computation, ({ seconds, label }, ctx) => {
    const compute = ({ signal }) => sleep(seconds * 1000, says(`Computed ${label}`), { signal });
    return declaresTasksExtension(ctx) ? startTask(ctx, compute) : compute(ctx.mcpReq);
  });

  register('failing_job', 'A task that ends in a tool error', {}, (_, ctx) =>
    startTask(ctx, () => sleep(100, { ...says('The job failed'), isError: true })),
  );

  register('protocol_error_job', 'A task that ends in a protocol error', {}, (_, ctx) =>
    startTask(ctx, () => Promise.reject(new Error('The job broke'))),
  );

  const askInTask = (ctx, requests) =>
    startTask(ctx, async (task) => says(JSON.stringify(await task.requireInput(requests))));
  const askConfirmation = (message) => askField(message, 'confirm', 'boolean');

  register('confirm_delete', 'A task that asks one question', { filename: z.string() }, ({ filename }, ctx) =>
    askInTask(ctx, { confirmation: askConfirmation(`Delete ${filename}?`) }),
  );

  register('multi_input', 'A task that asks two questions at once', {}, (_, ctx) =>
    askInTask(ctx, { name: askName, confirmation: askConfirmation('Go on?') }),
  );

  register('test_tool_with_task', 'Asks a question, then becomes a task', {}, (_, ctx) =>
    gather(ctx, { user_name: askName }, ({ user_name }) =>
      startTask(ctx, async () => says(`Hello, ${user_name.content?.name}!`)),
    ),
  );
}
