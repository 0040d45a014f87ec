#!/usr/bin/env node
import { Argument, type Command, InvalidArgumentError, Option } from 'commander';
import { shellWord } from '../base/system/shell-word.js';
import { CLIENT_OPTION, configOption, defineServe, examples, fail, program, run } from './program.js';

function pid(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('A process id is a number.');
  return Number(text);
}

function count(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** A command that works against a running proxy and, with `orConfig`, from a config too. */
function proxyCommand(usage: string, description: string, orConfig: boolean): Command {
  const command = program.command(usage).description(description);
  const url = new Option('-u, --url <url>', 'a running proxy, such as http://127.0.0.1:3000');
  if (orConfig) {
    command.option('-c, --config <file>', "start this config's servers for this one command, not the default's");
    command.addOption(new Option(...CLIENT_OPTION).conflicts('url'));
  }
  return command
    .addOption(orConfig ? url.conflicts('config') : url)
    .addOption(new Option('--token <token>', 'the bearer token for --url').env('MCP_FEDERATE_TOKEN'))
    .hook('preAction', () => void process.stdout.on('error', outputFailed));
}

function choosingProxies(command: Command): Command {
  return command
    .addOption(new Option('-c, --config <file>', 'only a proxy that serves this config').conflicts('url'))
    .addOption(new Option('--pid <number>', 'only the proxy with this process id').argParser(pid).conflicts('url'));
}

/** A reader that has seen enough, such as `head`, is no failure. */
function outputFailed(error: NodeJS.ErrnoException): void {
  if (error.code !== 'EPIPE') fail(error);
}

/** Only the command that runs is loaded. */
function lazy<A extends unknown[]>(load: () => Promise<(...args: A) => Promise<void>>): (...args: A) => Promise<void> {
  return async (...args) => (await load())(...args);
}

const JSON_OPTION = ['--json', 'print JSON also on a terminal'] as const;

program
  .command('setup [clients...]')
  .description("put the proxy in front of your clients' servers")
  .addOption(new Option('--dry-run', 'only show the plan'))
  .option('-y, --yes', 'do not ask')
  .option('--undo', 'take back what setup has changed')
  .addHelpText('after', examples('setup', 'setup claude-code codex --dry-run', 'setup --undo'))
  .action(lazy(async () => (await import('./commands/setup.js')).setupCommand));

function serverCommand(usage: string, description: string): Command {
  return program
    .command(usage)
    .description(description)
    .option('--project', 'in the current project only')
    .option('--client <id>', 'for this client only; may be repeated', collect)
    .addOption(configOption('the config to change'));
}

serverCommand('add <name> [url-or-command...]', 'add a server')
  .option('-e, --env <NAME=value>', 'a variable for the command; may be repeated', collect)
  .option('-H, --header <"Name: value">', 'a header for the URL; may be repeated', collect)
  .addHelpText('after', examples('add db --project --env DSN=app.db -- db-server', 'add wiki https://wiki.example/mcp'))
  .action(lazy(async () => (await import('./commands/servers.js')).addCommand));
serverCommand('remove <name>', 'remove a server').action(
  lazy(async () => (await import('./commands/servers.js')).removeCommand),
);
serverCommand('enable <name>', 'switch a server on').action(
  lazy(async () => (await import('./commands/servers.js')).enableCommand),
);
serverCommand('disable <name>', 'switch a server off').action(
  lazy(async () => (await import('./commands/servers.js')).disableCommand),
);

defineServe().action(lazy(async () => (await import('./commands/serve.js')).serveCommand));

proxyCommand('check', 'check the config and every server, and suggest remedies', true)
  .option(...JSON_OPTION)
  .addHelpText('after', examples('check --config mcp.json', 'check --url localhost:3000 --json'))
  .action(lazy(async () => (await import('./commands/check.js')).checkCommand));

proxyCommand('list', 'list resources, templates, tools and prompts', true)
  .addArgument(new Argument('[kind]', 'only these').choices(['resources', 'templates', 'tools', 'prompts']))
  .option(...JSON_OPTION)
  .addHelpText('after', examples('list --config mcp.json', "list tools --url localhost:3000 | jq -r '.tools[].name'"))
  .action(lazy(async () => (await import('./commands/list.js')).listCommand));

proxyCommand('read <uri>', "write a resource's text or bytes to stdout", true)
  .addOption(new Option('-o, --output <file>', 'write them to a file instead').conflicts('json'))
  .option('--json', 'print the whole result as JSON')
  .addHelpText(
    'after',
    examples(
      'read mcp://db/db://users/42/profile --config mcp.json',
      'read mcp://files/file:///a.png --url localhost:3000 -o a.png',
    ),
  )
  .action(lazy(async () => (await import('./commands/read.js')).readCommand));

proxyCommand('call <tool> [json]', 'call a tool with a JSON object of arguments, or - for stdin', true)
  .option(...JSON_OPTION)
  .addHelpText(
    'after',
    examples(
      `call find_resources ${shellWord('{"query": "profile"}')} --config mcp.json`,
      'call db__update_profile - --url localhost:3000 < arguments.json',
    ),
  )
  .action(lazy(async () => (await import('./commands/call.js')).callCommand));

choosingProxies(proxyCommand('status', "show your running proxies' health, cache and suggested rules", false))
  .option(...JSON_OPTION)
  .addHelpText('after', examples('status', 'status --config mcp.json', 'status --url localhost:3000'))
  .action(lazy(async () => (await import('./commands/status.js')).statusCommand));

program
  .command('logs [server]')
  .description('show what your proxies and servers have logged, also after they have ended')
  .option('-f, --follow', 'go on showing new lines')
  .option('-n, --lines <number>', 'how many of the last lines', count, 100)
  .option('-c, --config <file>', 'only from proxies that serve this config')
  .option('--json', 'print a line of JSON for each')
  .addHelpText('after', examples('logs', 'logs db --follow'))
  .hook('preAction', () => void process.stdout.on('error', outputFailed))
  .action(lazy(async () => (await import('./commands/logs.js')).logsCommand));

choosingProxies(proxyCommand('restart <server>', 'restart a server in your running proxies', false))
  .option(...JSON_OPTION)
  .addHelpText('after', examples('restart db', 'restart db --url localhost:3000'))
  .action(lazy(async () => (await import('./commands/restart.js')).restartCommand));

program
  .command('tune')
  .description('turn what your proxies have seen into cache rules')
  .addOption(configOption('the config that they serve'))
  .option('--write', 'add the rules to that file')
  .option(...JSON_OPTION)
  .addHelpText('after', examples('tune --config mcp.json', 'tune --config mcp.json --write'))
  .hook('preAction', () => void process.stdout.on('error', outputFailed))
  .action(lazy(async () => (await import('./commands/tune.js')).tuneCommand));

proxyCommand('purge', 'end cache entries in your running proxies and on disk', false)
  .argument('[glob]', 'URIs, with or without their prefix; * matches anything', '*')
  .option(...JSON_OPTION)
  .addHelpText('after', examples('purge', `purge ${shellWord('mcp://wiki/*')} --url localhost:3000`))
  .action(lazy(async () => (await import('./commands/purge.js')).purgeCommand));

choosingProxies(program.command('dashboard').description('open the dashboard of one of your running proxies'))
  .option('--no-browser', 'only print its address')
  .option(...JSON_OPTION)
  .addHelpText('after', examples('dashboard', 'dashboard --pid 4242 --no-browser'))
  .action(lazy(async () => (await import('./commands/dashboard.js')).dashboardCommand));

program
  .command('import [files...]')
  .description("build one config from MCP clients' files")
  .option('-o, --output <file>', 'where to write it (default: mcp-federate.json)')
  .option('--json', 'print the outcome as JSON')
  .addHelpText('after', examples('import', 'import .cursor/mcp.json .vscode/mcp.json -o team.json'))
  .action(lazy(async () => (await import('./import.js')).importCommand));

program
  .command('login <server>')
  .description('log in to a server that uses OAuth')
  .addOption(configOption('the config that names the server'))
  .option('--no-browser', 'only print the address of the login page')
  .action(lazy(async () => (await import('./commands/login.js')).loginCommand));

program
  .command('logout <server>')
  .description("delete and revoke a server's OAuth tokens")
  .addOption(configOption('the config that names the server'))
  .option('--caller <name>', 'those of one caller, for a server with "perCaller"')
  .action(lazy(async () => (await import('./commands/login.js')).logoutCommand));

program
  .command('logins')
  .description('list the callers that are logged in to servers with "perCaller"')
  .addOption(configOption('the config that names the servers'))
  .option(...JSON_OPTION)
  .action(lazy(async () => (await import('./commands/logins.js')).loginsCommand));

program
  .command('refresh-login', { hidden: true })
  .action(lazy(async () => (await import('./commands/login.js')).refreshCommand));

const summary = lazy(async () => (await import('./commands/summary.js')).summaryCommand);

run(process.argv.length > 2 ? undefined : summary);
