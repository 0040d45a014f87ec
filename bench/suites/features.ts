import { call, cachedRead, completion, prompt, query, SERVER, upload } from '../client/work.js';
import type { Work } from '../client/session.js';
import { BRIDGE, CACHING, type Contender } from '../contenders/contender.js';
import { defaults, federate, federateWith } from '../contenders/federate.js';
import { bare, direct } from '../contenders/limits.js';
import { fastmcp, PEERS, supergateway } from '../contenders/peers.js';
import { withRedis, withToken, withTracing } from '../contenders/variants.js';
import type { Contest, Entrant, Row, Target } from '../contest.js';
import { contentsOf, KiB, SAMPLES } from '../servers/content.js';
import type { Suite } from '../suite.js';
import { commandLine } from './command-line.js';
import { embedding } from './embedding.js';
import { findContents, findTools } from './full-text.js';
import { listing } from './main.js';
import { cachedCallRow, cachedRow, FEW_CONNECTIONS, rateRow, uncachedRow } from './rows.js';
import { search } from './search.js';

const SHAPES = ['blob-1k', 'blob-1m', 'unicode-1k', 'unicode-1m', 'parts', 'long-uri'] as const;
/** Under the 100 kB that supergateway accepts. */
const LONG_TEXT = 'ж'.repeat(32 * KiB);

const hit = ({ session, names }: Entrant): Promise<Work> => cachedRead(session, names, SAMPLES['1k']);

const largeRow = (id: string, title: string, work: (entrant: Entrant) => Work): Row =>
  rateRow(id, title, work, undefined, FEW_CONNECTIONS);

function readResourceRow(sample: '1k' | '1m', size: string): Row {
  const opening = contentsOf(SERVER, SAMPLES[sample])[0]!.text!.slice(0, KiB);
  const work = ({ names }: Entrant): Work => ({
    method: 'tools/call',
    params: { name: 'read_resource', arguments: { uri: names.uri(SAMPLES[sample]) } },
    isRight: ({ content }) => content?.some(({ text }) => text?.includes(opening)) ?? false,
  });
  return rateRow(`read-resource-${sample}`, `read_resource on a cached ${size} text`, work, []);
}

/** Hits and tool calls with a feature switched on, beside the same without it. */
function switchedOn(
  id: string,
  feature: string,
  subject: Contender,
  peers: Contender[] = [],
  more: Target[] = [],
): Contest {
  const targets = [{ against: defaults }];
  return {
    setup: CACHING,
    contenders: [subject, ...peers, defaults],
    rows: [
      rateRow(`${id}-cached`, `Cached 1 KiB read with ${feature}`, hit, [...more, ...targets]),
      { ...rateRow(`${id}-call`, `Tool call with ${feature}`, (to) => call(to.names), targets), without: peers },
    ],
  };
}

/** Deny rules that begin, end or hold what no listed URI does. */
const withGlobs = federateWith(async () => {
  const resources = Array.from(
    { length: 2000 },
    (_, n) => [`bench://text/1024/x${n}/*`, `*.y${n}`, `*/z${n}/*`][n % 3],
  );
  return { server: { deny: { resources } } };
});
const plainList = listing('list-globs', 1, 10_000, [], [{ against: defaults }]);
const manyGlobs: Contest = {
  ...plainList,
  contenders: [withGlobs, defaults],
  rows: plainList.rows.map((row) => ({ ...row, title: 'List 10,000 resources under 2,000 deny globs' })),
};

export const features: Suite = {
  seconds: 0.5,
  parts: [
    {
      setup: BRIDGE,
      contenders: [federate, ...PEERS, direct],
      rows: [
        rateRow('prompt', 'Prompt', (to) => prompt(to.names, 'hello')),
        { ...rateRow('completion', 'Completion', (to) => completion(to.names)), without: [fastmcp] },
        largeRow('prompt-64k', 'Prompt of 64 KiB', (to) => prompt(to.names, LONG_TEXT)),
        largeRow('call-64k', 'Tool call of 64 KiB', (to) => call(to.names, 'echo', LONG_TEXT)),
        largeRow('call-table', 'Tool result of 1,000 structured records', (to) => query(to.names, 'table')),
        largeRow('call-blocks', 'Tool result of 200 text blocks', (to) => query(to.names, 'blocks')),
        largeRow('call-records', 'Tool arguments of 500 structured records', (to) => upload(to.names, 500)),
        ...SHAPES.map((shape) => uncachedRow(shape)),
        uncachedRow('escaped-1m', [{ against: supergateway, atLeast: 4 }]),
      ],
    },
    { setup: CACHING, contenders: [federate, ...PEERS, bare], rows: SHAPES.map((shape) => cachedRow(shape)) },
    {
      setup: { client: 'stdio', upstream: 'json', cached: true },
      contenders: [federate, ...PEERS],
      rows: [
        rateRow('stdio-cached', 'Cached 1 KiB read, stdio client', hit),
        { ...cachedCallRow(), id: 'stdio-cached-call', title: 'Cached tool call, stdio client' },
        rateRow('stdio-call', 'Tool call, stdio client, HTTP upstream', (to) => call(to.names)),
      ],
    },
    listing('list-one', 1, 10_000, [...PEERS, direct], [{ against: 'peers' }]),
    { setup: CACHING, contenders: [federate], rows: [readResourceRow('1k', '1 KiB'), readResourceRow('1m', '1 MiB')] },
    switchedOn('token', 'a bearer token', withToken),
    switchedOn('redis', 'Redis and a token', withRedis, PEERS, [{ against: 'peers', atLeast: 3 }]),
    switchedOn('tracing', 'traces exported', withTracing),
    manyGlobs,
    search,
    findTools,
    findContents,
    embedding,
    ...commandLine,
  ],
};
