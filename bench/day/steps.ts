import { join } from 'node:path';

export type Step = { server: string; isWrite?: true } & ({ tool: string; arguments: object } | { uri: string });

export const SESSION_SERVERS = ['postgres', 'dbhub', 'git', 'filesystem', 'memory'];

export const call = (server: string, tool: string, args: object): Step => ({ server, tool, arguments: args });
const write = (...args: Parameters<typeof call>): Step => ({ ...call(...args), isWrite: true });

/** The slowest read, which counts the rows of 300 tables. */
export const SCHEMA_SEARCH = call('dbhub', 'search_objects', {
  object_type: 'table',
  detail_level: 'summary',
  limit: 300,
});

/** An agent looks at a project three times over with 16 reads, and halfway through makes three changes. */
export function sessionSteps(path: string, databaseUrl: string): { reads: Step[]; session: Step[] } {
  const status = call('git', 'git_status', { path });
  const revenue = call('postgres', 'query', { sql: 'SELECT count(*), sum(total) FROM orders' });
  const notes = call('memory', 'open_nodes', { names: ['service-3'] });
  const schemaUri = new URL('orders/schema', databaseUrl);
  schemaUri.password = '';
  const byCountry =
    'SELECT country, sum(total) FROM orders JOIN customers c ON c.id = customer_id GROUP BY 1 ORDER BY 1';
  const reads = [
    status,
    revenue,
    notes,
    call('filesystem', 'directory_tree', { path: join(path, 'src') }),
    call('filesystem', 'read_text_file', { path: join(path, 'README.md') }),
    call('git', 'git_log', { path, maxCount: 10 }),
    SCHEMA_SEARCH,
    { server: 'postgres', uri: schemaUri.href },
    call('dbhub', 'search_objects', { object_type: 'column', pattern: '%total%' }),
    call('dbhub', 'search_objects', { object_type: 'table', pattern: 'orders', detail_level: 'full' }),
    call('postgres', 'query', { sql: byCountry }),
    call('filesystem', 'search_files', { path: join(path, 'src'), pattern: '**/module-3.js' }),
    call('git', 'git_show', { path, object: 'HEAD' }),
    call('git', 'git_diff', { path }),
    call('memory', 'search_nodes', { query: 'team 3' }),
    call('memory', 'read_graph', {}),
  ];
  // Each write stands between two reads of what it changes, so that no other write can hide a stale answer. The last
  // two are read through another server than the one that wrote.
  const changes = [
    notes,
    write('memory', 'add_observations', { observations: [{ entityName: 'service-3', contents: ['Books orders'] }] }),
    notes,
    status,
    write('filesystem', 'write_file', { path: join(path, 'README.md'), content: '# Shop\n\nTotals are in cents.\n' }),
    status,
    revenue,
    write('dbhub', 'execute_sql', { sql: 'INSERT INTO orders VALUES (50001, 1, 250)' }),
    revenue,
  ];
  return { reads, session: [...reads, ...reads.slice(0, 8), ...changes, ...reads.slice(8), ...reads] };
}

export const describeStep = (step: Step): string =>
  `${step.server} ${'uri' in step ? step.uri : `${step.tool} ${JSON.stringify(step.arguments)}`}`;

/**
 * The reads that must be hits in the session, by position: those made before, since the latest write. A write ends all
 * of its caller's entries. A `writes` or `keepOnWrite` may spare more, which only the check of the answers judges.
 */
export const untouchedRepeats = (session: Step[]): number[] =>
  [...session.keys()].filter(
    (index) => !session[index]!.isWrite && sinceLastWrite(session.slice(0, index)).includes(session[index]!),
  );

/** The reads that must be hits in the next window, by position. A program shares no entries once it has served a write. */
export function sharedReads(reads: Step[], session: Step[]): number[] {
  const isPrivate = ({ server }: Step): boolean => session.some((step) => step.isWrite && step.server === server);
  return [...reads.keys()].filter(
    (index) => sinceLastWrite(session).includes(reads[index]!) && !isPrivate(reads[index]!),
  );
}

const sinceLastWrite = (steps: Step[]): Step[] => steps.slice(steps.findLastIndex((step) => step.isWrite) + 1);
