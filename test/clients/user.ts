import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { onTestFailed } from 'vitest';
import { cliCommand, runProcess, startHttpServer, startProcess, tempDir, writeConfig } from '../support/index.js';
import type { Command, Running, TransportName } from '../support/index.js';
import type { Client } from './clients.js';
import { startModel } from './model.js';
import { Window } from './window.js';

const MANUAL_CONFIG_PATH = '/absolute/path/mcp-federate.json';
const MANUAL_PORT = '3000';

/** A folder for PATH with the clients' `node`, and an `mcp-federate` that runs on the tests' Node. */
export function programs() {
  const node = process.env.CLIENTS_NODE;
  if (!node || Object.keys(networkInterfaces()).join() !== 'lo') {
    throw new Error('The clients must have no network but loopback. Use `npm run test:clients`.');
  }
  const bin = tempDir();
  const { command, args } = cliCommand([]);
  symlinkSync(node, join(bin, 'node'));
  writeFileSync(join(bin, 'mcp-federate'), `#!/bin/sh\nexec "${command}" "${args![0]}" "$@"\n`, { mode: 0o755 });
  return bin;
}

export function showOnFailure(name: string, running: Running) {
  onTestFailed(() => console.error(`${name} wrote:\n${running.stdout()}${running.stderr()}`));
}

/** Someone with an empty home folder, a project and the proxy's `config`, who follows the manual for `transport`. */
export async function newUser(transport: TransportName, config: object) {
  const home = tempDir();
  const project = join(home, 'project');
  mkdirSync(project);
  const configPath = writeConfig(config);

  // Real keys and settings in the tests' own environment reach no client.
  const unset = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
  const env = { ...unset, HOME: home, TMPDIR: tempDir(), PATH: `${programs()}:${process.env.PATH}` };
  const asUser = (command: Command, cwd: string) => ({ ...command, cwd, env: { ...env, ...command.env } });

  const serve = { command: 'mcp-federate', args: ['serve', '--config', configPath, '--port', MANUAL_PORT] };
  if (transport === 'http') showOnFailure('The proxy', await startHttpServer(asUser(serve, home)));

  /** Starts `client` in the project, and resolves when it first turns to the model. */
  async function open(client: Client) {
    const model = await startModel(client.api);
    const settings = JSON.parse(JSON.stringify(client.entries[transport]()).replace(MANUAL_CONFIG_PATH, configPath));
    const running = startProcess(asUser(client.launch({ settings, dir: tempDir(), modelUrl: model.url }), project));
    showOnFailure(client.name, running);
    return new Window(client, running, model.nextTurn).opened();
  }

  /** Runs one of the proxy's commands on the config, in the project. */
  const run = (name: string) =>
    runProcess(asUser({ command: 'mcp-federate', args: [name, '--config', configPath] }, project));

  return { project, open, run };
}
