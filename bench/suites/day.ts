import { thirdClient, thirdWorktree } from '../day/borrowed-lists.js';
import { firstCalls, harmlessCalls, knownCalls, usualCalls, type FirstCall } from '../day/first-call.js';
import { largeResults } from '../day/large-results.js';
import { outsideChanges } from '../day/outside-changes.js';
import { session } from '../day/session.js';
import { setUp } from '../day/setup.js';
import { Subjects, type Offered } from '../day/subjects.js';
import { besideHangingServer, definitions, toolList } from '../day/tool-list.js';
import { withToolSearch } from '../day/tool-search.js';
import { unusedStarts, unusedWindows } from '../day/unused-windows.js';
import { publishedServers } from '../published/servers.js';
import type { Scope } from '../scope.js';
import type { Scenario, Suite } from '../suite.js';

interface Prepared {
  subjects: Subjects;
  callsFor: (tools: Offered[]) => FirstCall[];
}

type Row<T> = (
  id: string,
  title: string,
  run: (prepared: T, ...rest: Parameters<Scenario['run']>) => ReturnType<Scenario['run']>,
) => Scenario;

/** Makes rows that share what the first of them to run has prepared. */
function rowsOn<T>(prepare: () => Promise<T>): Row<T> {
  let prepared: Promise<T> | undefined;
  return (id, title, run) => ({ id, title, run: async (...rest) => run(await (prepared ??= prepare()), ...rest) });
}

function startUpRows(row: Row<Prepared>): Scenario[] {
  return [
    row('tool-list', 'Start to the complete tool list', ({ subjects }, stage, pace) => toolList(subjects, stage, pace)),
    row('definitions', 'Tool definitions', ({ subjects }, stage) => definitions(subjects, stage)),
    row('unused-windows', 'Five unused windows', ({ subjects }, stage) => unusedWindows(subjects, stage)),
    row('first-call', "A server's first call", async ({ subjects, callsFor }, stage, pace) =>
      firstCalls(subjects, callsFor(await subjects.tools()), stage, pace),
    ),
  ];
}

async function preparePublished(scope: Scope): Promise<Prepared & { repository: string }> {
  const { mcpServers, repository } = await publishedServers(scope);
  const calls = {
    filesystem__list_directory: { path: repository },
    memory__search_nodes: { query: 'team 3' },
    postgres__query: { sql: 'SELECT count(*) FROM orders' },
    dbhub__search_objects: { object_type: 'table', pattern: 'orders' },
    git__git_status: { path: repository },
  };
  return {
    subjects: new Subjects(scope, scope.file('mcp.json', JSON.stringify({ mcpServers })), true),
    callsFor: (tools) => knownCalls(tools, calls),
    repository,
  };
}

export function publishedDay(scope: Scope): Suite {
  const row = rowsOn(() => preparePublished(scope));
  const parts = [
    ...startUpRows(row),
    row('setup', 'setup, and the windows after it', ({ subjects }, stage, pace) => setUp(subjects, stage, pace)),
    row('tool-search', 'With toolSearch', ({ subjects }, stage) => withToolSearch(subjects, stage)),
    row('large-results', 'With largeResults', ({ subjects, repository }, stage) =>
      largeResults(subjects, repository, stage),
    ),
    row('third-worktree', 'The complete list in a third worktree', ({ subjects, repository }, stage, pace) =>
      thirdWorktree(subjects, repository, stage, pace),
    ),
    row('third-client', 'The complete list for a third client', ({ subjects, repository }, stage, pace) =>
      thirdClient(subjects, repository, stage, pace),
    ),
    row('hanging-server', 'The complete list beside a server that hangs', ({ subjects }, stage, pace) =>
      besideHangingServer(subjects, stage, pace),
    ),
    row('usual-call', "A usual server's first call, after 3 s", async ({ subjects, callsFor }, stage, pace) =>
      usualCalls(subjects, callsFor(await subjects.tools()), stage, pace),
    ),
    row('unused-starts', 'Starts in an unused window', ({ subjects }, stage, pace) =>
      unusedStarts(subjects, stage, pace),
    ),
    session,
    outsideChanges,
  ];
  return { seconds: 0, parts };
}

export function ownDay(scope: Scope, file: string): Suite {
  const prepared = { subjects: new Subjects(scope, file, false), callsFor: harmlessCalls };
  return { seconds: 0, parts: startUpRows(rowsOn(async () => prepared)) };
}
