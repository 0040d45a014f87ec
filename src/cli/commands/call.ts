import { text as readText } from 'node:stream/consumers';
import { formatSize } from '../../base/format.js';
import { shellWord } from '../../base/system/shell-word.js';
import { messageOf } from '../../protocol/errors.js';
import { asArray, asObject, asString, isObject, type JsonObject, parse, stringify } from '../../protocol/json/json.js';
import { printableLines, print, styled } from '../output.js';
import { type ProxyOptions, withProxy } from '../proxies/open.js';
import { perform } from '../proxies/proxy.js';
import { UsageError } from '../usage-error.js';

export async function callCommand(tool: string, json: string | undefined, options: ProxyOptions): Promise<void> {
  const args = parseArguments(json === '-' ? await readText(process.stdin) : (json ?? '{}'));
  await withProxy(options, { tool }, async (proxy) => {
    const result = await perform(proxy, `Calling ${tool}`, 'tools/call', { name: tool, arguments: args });
    if (result.isError === true) process.exitCode = 1;
    print(options, result, () => describe(result));
  });
}

function parseArguments(json: string): JsonObject {
  const expected = `The arguments must be a JSON object, such as ${shellWord('{"id": 42}')}`;
  let value: unknown;
  try {
    value = parse(json);
  } catch (error) {
    throw new UsageError(`${expected} (${messageOf(error)})`);
  }
  if (!isObject(value)) throw new UsageError(expected);
  return value;
}

function describe({ content, structuredContent, isError }: JsonObject): string[] {
  const lines = asArray(content).filter(isObject).map(describeBlock);
  if (lines.length === 0 && structuredContent !== undefined) lines.push(printableLines(stringify(structuredContent)));
  if (lines.length === 0) lines.push(styled('dim', '[no content]'));
  return isError === true ? [styled('red', 'The tool reported an error:'), ...lines] : lines;
}

function describeBlock(block: JsonObject): string {
  const { text, uri, mimeType, data, blob } = asObject(block.resource) ?? block;
  const encoded = asString(data ?? blob);
  const facts = [
    asString(block.type),
    asString(uri),
    asString(mimeType),
    encoded && formatSize(Buffer.byteLength(encoded, 'base64')),
  ];
  const label = styled('dim', `[${facts.filter(Boolean).join(', ')}]`);
  const shown = asString(text);
  if (shown === undefined) return label;
  return block.type === 'text' ? printableLines(shown) : `${label}\n${printableLines(shown)}`;
}
