export const URI = 'mcp-federate://results/abc';

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

export const ticket = (index: number) => ({
  id: 7000 + index,
  title: `Ticket about topic-${index}x`,
  state: index % 3 ? 'open' : 'closed',
  owner: { login: `person${index % 4}`, link: `https://example.com/people/${index % 4}` },
  tags: [{ name: `area${index % 5}` }],
  body: `Paragraph ${index}. ${'Words that go on. '.repeat(30)}`,
});

const tickets = times(80, ticket);
const compact = JSON.stringify(tickets);
const table = (separator: string, frame = '') =>
  [
    ['id', 'title', 'body'],
    ...(frame ? [['---', '---', '---']] : []),
    ...tickets.map((row) => [row.id, row.title, row.body]),
  ]
    .map((cells) => frame + cells.join(separator) + frame)
    .join('\n');

/** The same 80 tickets as servers write them, each with the pointer of ticket 41. */
export const FORMS: [name: string, texts: string[], pointer: string][] = [
  ['an array', [compact], '/41'],
  ['nested, pretty-printed JSON', [JSON.stringify({ data: { total: 80, rows: tickets } }, null, 2)], '/data/rows/41'],
  ['JSON in a string', [JSON.stringify({ result: compact })], '/result/41'],
  ['JSON in a string in a string', [JSON.stringify({ a: JSON.stringify({ b: compact }) })], '/a/b/41'],
  ['a JSON string', [JSON.stringify(compact)], '/41'],
  ['JSON within a sentence', [`Found [80] rows {sic}: ${compact} That is all.`], '/41'],
  ['a code fence', [`Rows:\n\`\`\`json\n${compact}\n\`\`\``], '/41'],
  ['JSON that breaks off', [`${JSON.stringify([...tickets, ticket(80)]).slice(0, -90)} [truncated]`], '/41'],
  ['JSON with unescaped quotes', [compact.replaceAll('Paragraph', 'A 5" "wide" paragraph')], '/41'],
  ['JSON lines', [tickets.map((row) => JSON.stringify(row)).join('\n')], '/41'],
  [
    'an object keyed by id',
    [JSON.stringify(Object.fromEntries(tickets.map((row) => [`t/${row.id}`, row])))],
    '/t~17041',
  ],
  [
    'a Python repr',
    [compact.replaceAll('"', "'").replaceAll("'state'", "'at': datetime.date(2020, 1, 2), 'x': None, 'state'")],
    '/41',
  ],
  ['a block for each row', tickets.map((row) => JSON.stringify(row)), '/41'],
  ['a note and a block of JSON', ['Here they are.', compact], '/1/41'],
  ['CSV', [table(',')], '/41'],
  ['TSV', [table('\t')], '/41'],
  ['a Markdown table', [`# Tickets\n\n${table(' | ', '|')}\n\n80 rows`], '/41'],
];
