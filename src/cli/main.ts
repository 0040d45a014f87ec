#!/usr/bin/env node
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { ConfigError } from '../config/errors.js';
import { messageOf } from '../protocol/errors.js';
import { PRODUCT } from '../protocol/vocabulary.js';
import { SEVERITIES } from '../telemetry/log.js';
import { printable } from '../telemetry/stderr-sink.js';
import type { ServeOptions } from './serve.js';

function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65535) throw new InvalidArgumentError('A port is a number up to 65535.');
  return Number(text);
}

const program = new Command(PRODUCT.name)
  .description('One MCP server in front of many, with a cache for their resources.')
  .version(PRODUCT.version)
  .exitOverride();

program
  .command('serve')
  .description('serve over stdio, or with --port over HTTP')
  .requiredOption('-c, --config <file>', "the config, or an MCP client's own JSON file")
  .option('-p, --port <number>', 'serve Streamable HTTP at /mcp; 0 picks a free port', port)
  .option('--host <address>', 'the address to listen on (default: 127.0.0.1)')
  .option('--ttl <duration>', "cache whatever no server's rule matches, such as 5m")
  .addOption(
    new Option('--log-level <level>', "debug includes the servers' stderr").choices(SEVERITIES).default('info'),
  )
  .action(async (options: ServeOptions) => (await import('./serve.js')).serve(options));

program
  .command('import [files...]')
  .description("build one config from MCP clients' files")
  .option('-o, --output <file>', 'where to write it (default: mcp-federate.json)')
  .option('--json', 'print the outcome as JSON')
  .action(async (files: string[], options: { output?: string; json?: boolean }) =>
    (await import('./import.js')).importCommand(files, options),
  );

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else {
    console.error(messageOf(error).split('\n').map(printable).join('\n'));
    process.exitCode = error instanceof ConfigError ? 2 : 1;
  }
}
