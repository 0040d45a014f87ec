import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { plural } from '../base/format.js';
import { printable } from '../base/printable.js';
import { shellWord } from '../base/shell-word.js';
import { ConfigError } from '../config/errors.js';
import { gatherServers } from '../config/import/gather.js';
import { variablesOf } from '../config/import/portable.js';
import { snippetFor } from '../config/import/snippet.js';

/** What `--json` prints. It holds no value from a server's entry, so no secret. */
interface ImportReport {
  output: string;
  servers: { name: string; disabled: boolean; from: string[] }[];
  variables: string[];
  notes: string[];
  sources: { file: string; client?: string; snippet: string; caution?: string }[];
}

/** Writes one config from MCP clients' files, and prints what to put in their place. Throws `ConfigError`. */
export async function importCommand(files: string[], options: { output?: string; json?: boolean }): Promise<void> {
  const { sources, servers, inputs, notes } = await gatherServers(files);
  const variables = variablesOf(
    servers.map(({ keys }) => keys),
    inputs,
  );
  const output = resolve(options.output ?? 'mcp-federate.json');
  writeNew(output, { mcpServers: Object.fromEntries(servers.map(({ name, keys }) => [name, keys])) });

  // Absolute paths, because a client started from the desktop has neither the terminal's PATH nor its folder.
  const main = fileURLToPath(new URL('main.js', import.meta.url));
  const launch = { command: process.execPath, args: [main, 'serve', '--config', output] };
  const report: ImportReport = {
    output,
    servers: servers.map(({ name, keys, from }) => ({ name, disabled: keys.disabled ?? false, from })),
    variables: [...variables.keys()],
    notes,
    sources: sources.map((source) => ({
      file: source.file,
      client: source.client?.name,
      snippet: snippetFor(
        source,
        launch,
        variables,
        servers.map(({ keys }) => keys),
      ),
      caution: source.client?.caution ?? source.client?.switchesUnread,
    })),
  };
  process.stdout.write(`${options.json ? JSON.stringify(report, null, 2) : describe(report)}\n`);
}

function writeNew(path: string, config: object): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    // Clients' files often hold tokens in the clear.
    writeFileSync(path, `${JSON.stringify(config, null, 2)}\n`, { flag: 'wx', mode: 0o600 });
  } catch (error) {
    const { code, message, syscall } = error as NodeJS.ErrnoException;
    const cause = code === 'EEXIST' && syscall === 'open' ? 'already exists' : `cannot be written (${message})`;
    throw new ConfigError(`${path} ${cause}. Name another file with -o FILE.`);
  }
}

function describe({ output, servers, variables, notes, sources }: ImportReport): string {
  const labels = servers.map(({ name, disabled }) => (disabled ? `${name} (off)` : name));
  const width = Math.max(...labels.map((label) => label.length));
  const lines = [
    `Wrote ${output} with ${plural(servers.length, 'server')}:`,
    ...servers.map(({ from }, index) => `  ${labels[index]?.padEnd(width)}  ${from.join(', ')}`),
  ];
  if (notes.length > 0) lines.push('', 'Notes:', ...notes.map((note) => `  ${note}`));
  if (variables.length > 0) {
    lines.push('', `It reads these variables: ${variables.join(', ')}.`);
    lines.push('Where a client does not pass them on, put them in a file and name it as the server\'s "envFile".');
  }
  lines.push('', `Try it: mcp-federate check --config ${shellWord(output)}`);
  for (const { file, client, snippet, caution } of sources) {
    lines.push('', `In ${file}${client ? ` (${client})` : ''}, replace the imported servers with:`, '');
    lines.push(...snippet.split('\n'));
    if (caution) lines.push('', caution);
  }
  return lines.map(printable).join('\n');
}
