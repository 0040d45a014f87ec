import { expect, it } from 'vitest';
import { isPerLaunch } from '../../../src/upstream/transports/per-launch.js';
import { cacheStatus, puppet, textResource } from '../../support/index.js';
import { openWindow, starts } from '../../windows/setup.js';

const UUID = '3f2a9c1e-7b4d-4e8a-9f10-2c6d5e8b7a41';
const split = (variable: string) => variable.split('=', 2) as [string, string];

it.each([
  String.raw`CHROME_CRASHPAD_PIPE_NAME=\\.\pipe\crashpad_8124_QWERTYUIOP`,
  'EFC_8124_1592913036=1',
  'ZORB_PID=4711',
  'ZORB_SOCK=/tmp/zorb-4711.sock',
  'ZORB_ASKPASS=/var/folders/x1/T/zorb-9f3a77c2/helper',
  'FNM_MULTISHELL_PATH=/run/user/1000/fnm_multishells/4711_1767000000000',
  `ZORB_SESSION_ID=${UUID}`,
  `CODEX_THREAD_ID=${UUID}`,
  `ZORB=${UUID}`,
  'ZORB_LAUNCH=17',
])('%s changes with each launch', (variable) => expect(isPerLaunch(...split(variable))).toBe(true));

it.each([
  'AWS_PROFILE=work',
  'ZORB=alice',
  'ZORB_ID=12345',
  `ZORB_ID=${UUID}`,
  `AZURE_TENANT=${UUID}`,
  `ZORB_RUN_TOKEN=${UUID}`,
  'ZORB=sk-9f3a77c2d1e04b58a6',
  'KUBECONFIG=/home/ada/.kube/prod',
  'DOCKER_HOST=unix:///run/user/1000/docker-2024.sock',
  'PGPORT=5433',
  'ZORB_RUN_MODE=staging',
])('%s may choose an account', (variable) => expect(isPerLaunch(...split(variable))).toBe(false));

it("a server's lists and answers survive an editor's restart, and not a change of account", async () => {
  const handlers = { 'resources/read': ({ uri }: any) => textResource(uri, 'text') };
  const upstream = await puppet({ capabilities: { resources: {} }, handlers });
  const read = async (env: Record<string, string>) => {
    const window = await openWindow(
      { mcpServers: { s: { ...upstream.entry, inheritEnv: true, cache: { ttl: '1h' } } } },
      { env },
    );
    const status = cacheStatus(await window.read('mcp://s/n://1'));
    await window.close();
    return `${status} ${starts(upstream)}`;
  };
  expect(await read({ ZORB: 'work', ZORB_1001: '1', ZORB_IPC: 'a' })).toBe('miss 1');
  expect(await read({ ZORB: 'work', ZORB_2002: '1', ZORB_IPC: 'b' })).toBe('hit 1');
  expect(await read({ ZORB: 'private', ZORB_2002: '1', ZORB_IPC: 'b' })).toBe('miss 2');
});
