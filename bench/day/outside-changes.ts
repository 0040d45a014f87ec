import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { WrongAnswer } from '../client/session.js';
import { prefixedNames } from '../client/work.js';
import { CLI, configFile } from '../contenders/federate.js';
import { loadConfig } from '../internals.js';
import { execute, findProgram } from '../processes.js';
import { publishedServers } from '../published/servers.js';
import { Scope } from '../scope.js';
import type { Scenario } from '../suite.js';
import { until } from '../waiting.js';
import { play, type Answer } from './replay.js';
import { call, describeStep, SCHEMA_SEARCH, type Step } from './steps.js';
import { listAll, openProxy } from './window.js';

const CHANGES_BEFORE_TUNE = 4;

interface Page {
  url: string;
  /** Resolves once the browser shows `text`. */
  reloadWith(text: string): Promise<void>;
}

/** A page that reloads itself when its text changes, as under a development server. */
async function livePage(scope: Scope): Promise<Page> {
  let [shown, browser]: [string, ServerResponse?] = [''];
  const server = createServer(({ url }, response) => {
    if (url === '/changes') return void (browser = response);
    const script = "onload = () => fetch('/changes').then(() => location.reload())";
    response.writeHead(200, { 'content-type': 'text/html', 'cache-control': 'no-store' });
    response.end(`<h1>Shop ${shown}</h1><script>${script}</script>`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  scope.defer(() => server.close().closeAllConnections());
  const loaded = (): Promise<void> =>
    until('the page', () => !!browser && !browser.writableEnded && !browser.destroyed);
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    async reloadWith(text) {
      await loaded();
      shown = text;
      browser!.end();
      await loaded();
    },
  };
}

/** What an agent does with its own editor and shell. */
async function editAndCommit(repository: string, mark: string): Promise<void> {
  await execute('git', ['commit', '--all', '--allow-empty', '--message', mark], { cwd: repository });
  writeFileSync(join(repository, 'README.md'), `# Shop ${mark}\n`);
  writeFileSync(join(repository, `${mark}.txt`), '');
}

/** Each true answer holds the mark of the latest change. */
const readsOf = (path: string): Step[] => [
  call('filesystem', 'read_text_file', { path: join(path, 'README.md') }),
  call('filesystem', 'list_directory', { path }),
  call('filesystem', 'search_files', { path, pattern: '*.txt' }),
  call('git', 'git_status', {}),
  call('git', 'git_diff', { path }),
  call('git', 'git_log', { maxCount: 3 }),
  call('git', 'git_show', { path, object: 'HEAD' }),
  call('playwright', 'browser_snapshot', {}),
];

export const outsideChanges: Scenario = {
  id: 'outside-changes',
  title: 'A tuned session with changes outside the proxy',
  async run(stage) {
    const browser = ['--executable-path', findProgram('chromium'), '--no-sandbox', '--isolated'];
    const { mcpServers, repository } = await publishedServers(stage.scope);
    const { filesystem, git, dbhub, postgres, playwright } = mcpServers;
    playwright!.args.push(...browser);
    const file = configFile(stage, { mcpServers: { filesystem, git, dbhub, postgres, playwright } });
    const [home, page, reads] = [stage.scope.folder(), await livePage(stage.scope), readsOf(repository)];
    let marks = 0;

    /** A window in which the agent looks twice before each change, and does `between` before it looks again. */
    const work = (changes: number, between: Step[]): Promise<{ old: Answer[]; searches: Answer[] }> =>
      Scope.run(async (scope) => {
        const proxy = await listAll(await openProxy({ ...stage, scope }, file, home));
        const perform = (...steps: Step[]): Promise<Answer[]> => play(steps, () => proxy, prefixedNames);
        await perform(
          call('git', 'git_set_working_dir', { path: repository }),
          call('playwright', 'browser_navigate', { url: page.url }),
        );
        const [old, searches]: [Answer[], Answer[]] = [[], []];
        for (let change = 0; change < changes; change++) {
          await perform(...reads, ...reads);
          searches.push(...(await perform(SCHEMA_SEARCH, SCHEMA_SEARCH)));
          const mark = `change-${++marks}`;
          await editAndCommit(repository, mark);
          await page.reloadWith(mark);
          await perform(...between);
          old.push(...(await perform(...reads)).filter(({ body }) => !JSON.stringify(body).includes(mark)));
        }
        return { old, searches };
      });

    // The unmarked query counts as a write, which `tune` could take for the cause of the changed answers.
    const untuned = await work(CHANGES_BEFORE_TUNE, [
      call('postgres', 'query', { sql: 'SELECT count(*) FROM orders' }),
    ]);
    if (untuned.old[0]) throw new WrongAnswer(`without rules, ${describeStep(untuned.old[0].step)} lacks the change`);
    const env = { ...process.env, MCP_FEDERATE_HOME: home };
    await execute(process.execPath, [CLI, 'tune', '--config', file, '--write'], { env });
    const { old, searches } = await work(1, []);
    for (const { step } of old) console.error(`An old answer to ${describeStep(step)}`);
    const ruled = loadConfig(file).servers.flatMap(({ name, cache }) => (cache.length > 0 ? [name] : []));
    return [
      { name: `Servers that tune gave a rule: ${ruled.join(', ') || 'none'}`, value: ruled.length, unit: '' },
      { name: 'Reads after the change', value: reads.length, unit: '' },
      { name: 'Of those, old answers', value: old.length, unit: '', atMost: 0 },
      { name: 'The repeated schema search is a hit', value: Number(searches.at(-1)!.isHit), unit: '', atLeast: 1 },
    ];
  },
};
