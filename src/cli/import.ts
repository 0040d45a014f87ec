import { resolve } from 'node:path';
import { plural } from '../base/format.js';
import { printable } from '../base/printable.js';
import { shellWord } from '../base/system/shell-word.js';
import { quoteAll } from '../config/checks/diagnostics.js';
import { gatherServers } from '../config/import/gather.js';
import { writeOutput } from '../config/import/output.js';
import { variablesOf } from '../config/import/portable.js';
import { profilesFor } from '../config/import/profiles.js';
import { snippetFor } from '../config/import/snippet.js';
import type { ServerInput } from '../config/schema.js';
import { unmatchedGuards } from '../setup/guards/unmatched.js';
import { installLauncher, proxyLaunch } from '../setup/launch.js';

/** What `--json` prints. It holds no value from a server's entry, so no secret. */
interface ImportReport {
  output: string;
  servers: { name: string; disabled: boolean; from: string[] }[];
  variables: string[];
  notes: string[];
  sources: { file: string; client?: string; names: string[]; snippet: string; caution?: string }[];
}

/** Writes one config from MCP clients' files, and prints what to put in their place. Throws `ConfigError`. */
export async function importCommand(files: string[], options: { output?: string; json?: boolean }): Promise<void> {
  const { sources, servers, inputs, notes } = await gatherServers(files);
  const output = resolve(options.output ?? 'mcp-federate.json');
  const profiles = profilesFor(
    sources.map(({ project }) => project),
    servers,
  );
  const selections = [...profiles.values()].map(({ name, servers }) => [
    name,
    { servers: servers.map((each) => each.name) },
  ]);
  const excludes = writeOutput(output, {
    mcpServers: Object.fromEntries(servers.map(({ name, keys }) => [name, keys])),
    ...(profiles.size > 0 && { profiles: Object.fromEntries(selections) }),
  });
  if (excludes) {
    notes.push(
      `It may hold secrets, so it is now listed in ${excludes}. To share it, turn them into variables and use "git add -f".`,
    );
  }

  notes.push(...new Set(sources.flatMap(unmatchedGuards)));
  installLauncher();
  const keysOf = (some: typeof servers): ServerInput[] => some.map(({ keys }) => keys);
  const report: ImportReport = {
    output,
    servers: servers.map(({ name, keys, from }) => ({ name, disabled: keys.disabled ?? false, from })),
    variables: [...variablesOf(keysOf(servers)).keys()],
    notes,
    sources: sources.map((source) => {
      const profile = profiles.get(source.project);
      const served = keysOf(profile?.servers ?? servers);
      const launch = proxyLaunch(['serve', '--config', output, ...(profile ? ['--profile', profile.name] : [])]);
      const { file, client, names } = source;
      return { file, client: client?.name, names, ...snippetFor(source, launch, variablesOf(served, inputs), served) };
    }),
  };
  process.stdout.write(`${options.json ? JSON.stringify(report, null, 2) : describe(report)}\n`);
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
  for (const { file, client, names, snippet, caution } of sources) {
    lines.push('', `In ${file}${client ? ` (${client})` : ''}, replace ${quoteAll(names)} with:`, '');
    lines.push(...snippet.split('\n'));
    if (caution) lines.push('', caution);
  }
  return lines.map(printable).join('\n');
}
