// Tools and documents whose words are spread as a language's are: a few are everywhere, and most are rare.

const COMMON = 'get list create update delete search file user page data table name text record query'.split(' ');
const SYLLABLES = 'ba ko mi tu ren sal vo dix pa lun ge for zi nak hu tor'.split(' ');
const VOCABULARY = 50_000;

const wordOf = (rank: number): string =>
  COMMON[rank] ?? Array.from(rank.toString(16), (digit) => SYLLABLES[parseInt(digit, 16)]).join('');

/** The same words for the same seed. */
export function words(seed: number, count: number): string[] {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return Array.from({ length: count }, () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return wordOf(Math.floor(VOCABULARY ** (state / 2 ** 32)) - 1);
  });
}

/** A word that only the tool or document with this number has. */
export const markOf = (index: number): string => `${wordOf(VOCABULARY + index)}q`;

export function generatedTool(index: number): { name: string; description: string; inputSchema: object } {
  const [verb, noun, ...rest] = words(index, 70);
  const parameter = (at: number): [string, object] => [
    rest[at]!,
    { type: 'string', description: rest.slice(at + 1, at + 7).join(' ') },
  ];
  return {
    name: `${verb}_${noun}_${index}`,
    description: `${markOf(index)} ${rest.slice(0, 10).join(' ')}. A ${rest.slice(10, 40).join(' ')}.`,
    inputSchema: { type: 'object', properties: Object.fromEntries([40, 47, 54, 61].map(parameter)) },
  };
}

export function generatedText(index: number, bytes: number): string {
  const text = words(index, bytes / 4).join(' ');
  return `${text.slice(0, bytes / 2)} ${markOf(index)} ${text.slice(bytes / 2, bytes)}`;
}

/** Quotes, line ends and accents at irregular places, since a processor learns to predict a line that repeats. */
export function escapedText(bytes: number): string {
  const marked = words(0, bytes / 4).map((word) => [`"${word}" `, `${word}é\n`, `${word} `][word.length % 3]);
  return Buffer.from(marked.join('')).toString('utf8', 0, bytes);
}
