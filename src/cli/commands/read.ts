import { writeFileSync } from 'node:fs';
import { formatSize } from '../../base/format.js';
import { messageOf } from '../../protocol/errors.js';
import { asArray, asString, isObject, type JsonObject } from '../../protocol/json/json.js';
import { printableLines, print } from '../output.js';
import { type ProxyOptions, withProxy } from '../proxies/open.js';
import { perform } from '../proxies/proxy.js';
import { UsageError } from '../usage-error.js';

interface ReadOptions extends ProxyOptions {
  output?: string;
}

export function readCommand(uri: string, options: ReadOptions): Promise<void> {
  return withProxy(options, { uri }, async (proxy) => {
    const result = await perform(proxy, `Reading ${uri}`, 'resources/read', { uri });
    if (options.json) return print(options, result, () => []);
    const parts = asArray(result.contents).filter(isObject);
    const bytes = Buffer.concat(parts.map((part, at) => bytesOf(part, at === parts.length - 1)));
    if (options.output !== undefined && options.output !== '-') return save(options.output, bytes);
    if (!process.stdout.isTTY) return void process.stdout.write(bytes);
    const binary = parts.find(({ text }) => typeof text !== 'string');
    if (binary) {
      const what = `${formatSize(bytes.length)} of ${asString(binary.mimeType) ?? 'binary data'}`;
      throw new UsageError(`${uri} is ${what}, which a terminal cannot show. Save it with -o FILE, or pipe it`);
    }
    process.stdout.write(endingInNewline(printableLines(bytes.toString())));
  });
}

function save(file: string, bytes: Buffer): void {
  try {
    writeFileSync(file, bytes);
  } catch (error) {
    throw new Error(`${file} cannot be written (${messageOf(error)})`, { cause: error });
  }
}

/** Exactly the resource's bytes, except that text which another part follows ends its line. */
function bytesOf({ text, blob }: JsonObject, last: boolean): Buffer {
  if (typeof text !== 'string') return Buffer.from(asString(blob) ?? '', 'base64');
  return Buffer.from(last ? text : endingInNewline(text));
}

function endingInNewline(text: string): string {
  return text.endsWith('\n') ? text : `${text}\n`;
}
