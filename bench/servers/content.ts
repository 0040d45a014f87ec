// What the benchmark's upstream serves follows from the URI alone, so a client can check any reply without asking twice.
import { escapedText, generatedText } from './generated.js';

export type Shape = 'text' | 'words' | 'blob' | 'unicode' | 'escaped' | 'parts';

export interface Content {
  uri: string;
  mimeType: string;
  text?: string;
  blob?: string;
}

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const TEMPLATE = 'bench://{shape}/{bytes}/{key}';

export const resourceUri = (shape: Shape, bytes: number, key: string | number = 0): string =>
  `bench://${shape}/${bytes}/${key}`;

/** Listed by default, since some peers are quicker with a listed resource than with a template. */
export const SAMPLES = {
  '1k': resourceUri('text', KiB),
  '1m': resourceUri('text', MiB),
  'blob-1k': resourceUri('blob', KiB),
  'blob-1m': resourceUri('blob', MiB),
  'unicode-1k': resourceUri('unicode', KiB),
  'unicode-1m': resourceUri('unicode', MiB),
  'escaped-1m': resourceUri('escaped', MiB),
  parts: resourceUri('parts', 64_000),
  'long-uri': resourceUri('text', KiB, 'segment-'.repeat(500)),
};

// Quotes and line ends, as in real documents: JSON has to escape them.
const PROSE = 'A line of a document, with "quotes" in it and an end, much like those in source code or Markdown.\n';
const UNICODE = 'Zażółć gęślą jaźń, 資料を読み込む, строка документа 🙂\n';
const PART_BYTES = 64;

const repeated = (line: string, bytes: number): string => line.repeat(Math.ceil(bytes / Buffer.byteLength(line)));

/** Every content starts with its server, version and URI, so that a crossed or stale answer shows. */
export function contentsOf(server: string, uri: string, version = 0): Content[] {
  const [shape, size, key] = uri.slice('bench://'.length).split('/');
  const bytes = Number(size);
  const stamp = `${server} v${version} ${uri}\n`;
  const prose = (length: number): string => (stamp + repeated(PROSE, length)).slice(0, length);
  switch (shape) {
    case 'blob':
      return [{ uri, mimeType: 'application/octet-stream', blob: Buffer.from(prose(bytes)).toString('base64') }];
    case 'words':
      return [{ uri, mimeType: 'text/plain', text: stamp + generatedText(Number(key), bytes) }];
    case 'unicode':
      return [{ uri, mimeType: 'text/plain', text: stamp + repeated(UNICODE, bytes) }];
    case 'escaped':
      return [{ uri, mimeType: 'text/plain', text: stamp + escapedText(bytes) }];
    case 'parts':
      return Array.from({ length: bytes / PART_BYTES }, (_, part) => ({
        uri: `${uri}/${part}`,
        mimeType: 'text/plain',
        text: prose(PART_BYTES),
      }));
    default:
      return [{ uri, mimeType: 'text/plain', text: prose(bytes) }];
  }
}

export const versionOf = (text: string): number => Number(/ v(\d+) /.exec(text)?.[1]);

const TOPICS = ['billing', 'network', 'storage', 'identity', 'release', 'support', 'search'];

/** What a query returns, as data or as one text block per record. */
export const recordsOf = (count: number): object[] =>
  Array.from({ length: count }, (_, id) => ({
    id,
    title: `Quarterly notes on ${TOPICS[id % TOPICS.length]}`,
    score: id / 8,
    open: id % 3 === 0,
    tags: TOPICS.slice(id % TOPICS.length).slice(0, 2),
  }));

/** The one tool whose results are cached, by those who can. */
export const CACHED_TOOL = 'page';

export const TABLES = {
  [CACHED_TOOL]: { content: [{ type: 'text', text: repeated(PROSE, KiB).slice(0, KiB) }] },
  table: { content: [], structuredContent: { records: recordsOf(1000) } },
  blocks: { content: recordsOf(200).map((record) => ({ type: 'text', text: JSON.stringify(record, null, 2) })) },
};

/** With `documentBytes`, it has that much text of its own. */
export function listedResource(
  server: string,
  index: number,
  documentBytes?: number,
): { uri: string; name: string; description: string } {
  return {
    uri: resourceUri(documentBytes ? 'words' : 'text', documentBytes ?? KiB, index),
    name: `${server}x${index} report`,
    description: `Quarterly notes on ${TOPICS[index % TOPICS.length]}`,
  };
}
