import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { resolve } from 'node:path';
import spawn from 'cross-spawn';
import { onCleanup } from './cleanup.js';

export const repoRoot = resolve(import.meta.dirname, '../..');

/** The same shape as a stdio entry of `mcpServers`. */
export interface Command {
  command: string;
  args?: string[];
  /** Added to this process's environment. */
  env?: Record<string, string | undefined>;
  cwd?: string;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface Running {
  child: ChildProcessWithoutNullStreams;
  pid: number;
  exit: Promise<Exit>;
  /** Everything written so far. */
  stdout(): string;
  stderr(): string;
  /** Rejects if the process ends before its stderr matches. */
  waitForStderr(pattern: RegExp): Promise<RegExpExecArray>;
  /** On Windows every signal kills at once. */
  stop(signal?: NodeJS.Signals): Promise<Exit>;
}

const KILL_AFTER_MS = 15_000;

/** A Node script, by absolute path or relative to the repository's root. */
export function nodeScript(script: string, ...args: string[]): Command & { args: string[] } {
  return { command: process.execPath, args: [resolve(repoRoot, script), ...args] };
}

export function startProcess({ command, args = [], env, cwd = repoRoot }: Command): Running {
  // Extra certificates can triple the start of Node, and nothing on loopback needs them.
  const options = { cwd, env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined, ...env } };
  const child = spawn(command, args, options) as ChildProcessWithoutNullStreams;
  let stdout = '';
  let stderr = '';
  child.stdout.setEncoding('utf8').on('data', (text: string) => (stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr += text));
  // Writing to a process that has ended is reported by `exit`.
  child.stdin.on('error', () => {});
  const exit = new Promise<Exit>((done, fail) => {
    child.on('error', fail).on('close', (code, signal) => done({ code, signal }));
  });

  const waitForStderr = (pattern: RegExp) =>
    new Promise<RegExpExecArray>((found, fail) => {
      const look = () => {
        const match = pattern.exec(stderr);
        if (!match) return;
        child.stderr.off('data', look);
        found(match);
      };
      child.stderr.on('data', look);
      look();
      exit.then(() => fail(new Error(`${command} ended before writing ${pattern}:\n${stderr}`)), fail);
    });

  const stop = (signal: NodeJS.Signals = 'SIGTERM') => {
    child.kill(signal);
    const timer = setTimeout(() => {
      child.kill('SIGKILL');
      // A surviving grandchild would hold the pipes open.
      child.stdout.destroy();
      child.stderr.destroy();
    }, KILL_AFTER_MS);
    return exit.finally(() => clearTimeout(timer));
  };

  onCleanup(stop);
  return { child, pid: child.pid!, exit, stdout: () => stdout, stderr: () => stderr, waitForStderr, stop };
}

/** Runs a command to its end, with nothing on stdin. */
export async function runProcess(command: Command): Promise<Exit & { stdout: string; stderr: string }> {
  const running = startProcess(command);
  running.child.stdin.end();
  return { ...(await running.exit), stdout: running.stdout(), stderr: running.stderr() };
}

/** Starts a server that names its MCP endpoint on stderr once it listens. */
export async function startHttpServer(command: Command): Promise<Running & { url: string }> {
  const running = startProcess(command);
  const [url] = await running.waitForStderr(/http:\/\/\S+:\d+\/mcp/);
  return { ...running, url };
}
