// The command line as far as `serve` needs it. `main.ts` adds the other commands.
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { defaultConfigFile } from '../base/home.js';
import { ConfigError } from '../config/errors.js';
import { messageOf } from '../protocol/errors.js';
import { PRODUCT } from '../protocol/vocabulary.js';
import { SEVERITIES } from '../telemetry/log.js';
import { printable } from '../base/printable.js';
import { ownCommand } from '../base/own-command.js';
import { UsageError } from './usage-error.js';

function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65535) throw new InvalidArgumentError('A port is a number up to 65535.');
  return Number(text);
}

export function examples(...lines: string[]): string {
  return ['\nExamples:', ...lines.map((line) => `  ${PRODUCT.name} ${line}`)].join('\n');
}

export const configOption = (description: string): Option =>
  new Option('-c, --config <file>', description).default(defaultConfigFile(), 'MCP_FEDERATE_HOME/config.json');
export const CLIENT_OPTION = ['--client <id>', 'only the servers of this client, such as codex'] as const;

export const program = new Command(PRODUCT.name)
  .description('One MCP server in front of many, with a cache for their resources.')
  .version(PRODUCT.version)
  .addHelpText('after', examples('setup', 'add docs -- npx -y some-docs-server', 'check', 'serve --port 3000'))
  .addHelpText('after', '\nExit codes: 0 success, 1 the operation failed, 2 bad usage or config.')
  .exitOverride();

export function defineServe(): Command {
  return program
    .command('serve')
    .description('serve over stdio, or with --port over HTTP')
    .addOption(configOption("the config, or an MCP client's own JSON file"))
    .option(...CLIENT_OPTION)
    .option('-p, --port <number>', 'serve Streamable HTTP at /mcp; 0 picks a free port', port)
    .option('--host <address>', 'the address to listen on (default: 127.0.0.1)')
    .option('--profile <name>', "serve only this one of the config's profiles")
    .option('--ttl <duration>', "cache whatever no server's rule matches, such as 5m")
    .addOption(
      new Option('--log-level <level>', "debug includes the servers' stderr").choices(SEVERITIES).default('info'),
    )
    .addHelpText('after', examples('serve --config mcp.json', 'serve --config mcp.json --port 3000 --ttl 5m'));
}

export function fail(error: unknown): void {
  console.error(messageOf(error).split('\n').map(printable).join('\n'));
  process.exitCode = error instanceof ConfigError || error instanceof UsageError ? 2 : 1;
}

export function run(action: () => Promise<unknown> = () => program.parseAsync()): void {
  ownCommand.script = process.argv[1];
  action().catch((error: unknown) => {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
    else fail(error);
  });
}
