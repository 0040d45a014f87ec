import type { ChildProcess } from 'node:child_process';
import { existsSync } from 'node:fs';
import type { StdioEndpoint } from '../../config/types.js';
import { descriptorShortage } from '../../base/descriptors.js';
import { LineReader, LineWriter } from '../../protocol/lines.js';
import { Timer } from '../../base/timer.js';
import { ignore } from '../../base/waiting.js';
import { OWN_GROUP, ProcessTree } from '../../base/system/process-tree.js';
import { startProgram } from '../../base/system/programs.js';
import { codeOf } from '../../base/system-errors.js';
import { environmentOf } from './environment.js';
import { tooLarge, type Transport, type TransportHost } from './transport.js';

const MAX_STDERR_LINE = 16 * 1024;
const LAST_OUTPUT_MS = 100;
const PROMPT_MS = 1000;
const NOT_STARTED: Transport = { streamPerRequest: false, send: ignore, close: async () => {} };

export function spawnStdio(endpoint: StdioEndpoint, host: TransportHost): Transport {
  const failed = (error: Error): void => {
    const [problem, remedy] = whyNotStarted(endpoint, error);
    host.end(host.failure('unavailable', problem, { remedy }));
  };
  let child: ChildProcess;
  try {
    const options = { cwd: endpoint.cwd, env: environmentOf(endpoint), detached: OWN_GROUP, windowsHide: true };
    child = startProgram(endpoint.command, endpoint.args, options).on('error', failed);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
    process.nextTick(failed, error);
    return NOT_STARTED;
  }
  const { stdin, stdout, stderr } = child;
  // Without descriptors to spare there are no pipes, and the `error` event follows.
  if (!stdin || !stdout || !stderr) return NOT_STARTED;
  const tree = child.pid === undefined ? undefined : new ProcessTree(child, child.pid);
  const writer = new LineWriter(stdin);

  const messages = new LineReader(
    host.limits.upstreamMessage,
    (line) => host.receive(line),
    (id) => host.fail(id, tooLarge(host)),
  );
  const diagnostics = new LineReader(
    MAX_STDERR_LINE,
    (line) => host.stderr(line.toString()),
    // The cut may have split a character.
    (_, head) => host.stderr(`${head.replace(/\ufffd$/, '')}…`),
  );
  let hasAnswered = false;
  let prompt: Timer | undefined;
  stdout.on('data', (chunk: Buffer) => {
    hasAnswered = true;
    messages.push(chunk);
  });
  stderr.on('data', (chunk: Buffer) => {
    diagnostics.push(chunk);
    // A program that waits at its start, as for a password, has not ended the line that says so.
    if (!hasAnswered) (prompt ??= new Timer(PROMPT_MS, () => hasAnswered || diagnostics.flush()).unref()).restart();
  });

  const report = (): void => {
    diagnostics.flush();
    host.end(host.failure('lost', howItEnded(child)));
  };
  // A grandchild can hold the pipes open after the exit, and a living child can close them.
  const reportSoon = (): void => void new Timer(LAST_OUTPUT_MS, report).unref();
  child.on('close', report).on('exit', reportSoon);
  stdout.on('end', reportSoon);
  stdin.on('error', reportSoon);

  return {
    streamPerRequest: false,
    send(text, _, delivered) {
      writer.write(text);
      delivered?.();
    },
    async close(hurried) {
      await tree?.end(hurried);
      for (const stream of [stdin, stdout, stderr]) stream.destroy();
    },
  };
}

export function whyNotStarted(
  { command, cwd }: StdioEndpoint,
  error: NodeJS.ErrnoException,
): [string, remedy?: string] {
  const shortage = descriptorShortage(error);
  if (shortage) return [`could not start "${command}": ${shortage}`, ''];
  if (cwd !== undefined && !existsSync(cwd)) return [`the folder ${cwd} does not exist`, 'Correct "cwd"'];
  if (error.code !== 'ENOENT') return [`could not start "${command}" (${error.code ?? error.message})`];
  const remedy = command.includes(' ') ? 'Put its arguments in "args"' : 'Install it, or give its full path';
  return [`the command "${command}" was not found`, remedy];
}

function howItEnded({ exitCode, signalCode }: ChildProcess): string {
  if (signalCode) return `the process was ended by ${signalCode}`;
  return exitCode === null ? 'the process closed its standard streams' : `the process exited with code ${exitCode}`;
}
