// `restart` and `logs` mean the server that has that name in the current folder.
import { expect, it } from 'vitest';
import { newUser } from '../setup/user.js';
import { connect, nodeScript, startProcess } from '../support/index.js';
import { textOf } from '../windows/setup.js';

const LAYOUTS = ['projects of one config', 'a config in each project'];

it.each(LAYOUTS)("restart and logs leave another project's server alone: %s", async (layout) => {
  const user = newUser();
  user.put('mode', 'ok');
  const own = { mcpServers: { db: nodeScript('test/cli/failing-server.mjs', user.at('mode')) } };
  for (const project of ['shop', 'blog']) user.put(`${project}/src/mcp.json`, own);
  const projects = { [user.repository('shop')]: own, [user.repository('blog')]: own };
  const isShared = layout === LAYOUTS[0];
  if (isShared) user.put('.mcp-federate/config.json', { projects });
  const serve = (folder: string) =>
    startProcess(user.command(['serve', ...(isShared ? [] : ['--config', 'src/mcp.json'])], folder));
  const [shop, blog] = [serve('shop'), serve('blog')];
  const clients = [await connect(shop), await connect(blog)];
  const servers = () => Promise.all(clients.map(async (client) => textOf(await client.call('db__query'))));
  const before = await servers();
  const json = async (args: string[], folder = '') => JSON.parse((await user.run(args, folder)).stdout);
  await expect.poll(async () => (await json(['status'])).proxies).toHaveLength(2);

  expect((await json(['restart', 'db'], 'shop/src')).proxies).toMatchObject([{ pid: shop.pid }]);
  expect((await servers()).map((pid) => before.includes(pid))).toEqual([false, true]);
  const logs = async (folder: string) => (await user.run(['logs', 'db'], folder)).stdout;
  await expect.poll(() => logs('blog')).toContain(`[${blog.pid}] db | connecting`);
  expect(await logs('blog')).not.toContain(`[${shop.pid}]`);

  user.put('elsewhere/file', '');
  for (const command of ['restart', 'logs']) {
    const { stdout, stderr } = await user.run([command, 'db'], 'elsewhere');
    expect([stdout, stderr]).toEqual(['', expect.stringMatching(/It is a server of \S+(shop|blog): run the command/)]);
  }
  expect((await json(['restart', 'db', '--pid', `${blog.pid}`], 'shop')).proxies).toMatchObject([{ pid: blog.pid }]);
});
