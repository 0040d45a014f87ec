import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { repoRoot, runProcess, tempDir } from '../support/index.js';

export interface Check {
  id: string;
  status: 'SUCCESS' | 'FAILURE' | 'WARNING' | 'SKIPPED' | 'INFO';
  errorMessage?: string;
}

const PACKAGE = join(repoRoot, 'node_modules/@modelcontextprotocol/conformance');
const OLDEST_NODE = 22;

/** The Node that runs the scenarios. The proxy itself stays on the current one. */
export function runnerNode(): string {
  const node = process.env.CONFORMANCE_NODE ?? process.execPath;
  const version = execFileSync(node, ['--print', 'process.versions.node'], { encoding: 'utf8' }).trim();
  if (Number.parseInt(version) >= OLDEST_NODE) return node;
  throw new Error(
    `The conformance runner needs Node ${OLDEST_NODE} or later, and ${node} is ${version}. ` +
      'Run this with a newer Node, or set CONFORMANCE_NODE to the path of one.',
  );
}

/** The server scenarios that the runner's requirements file lists for a revision. */
export function scenariosOf(revision: string): { scored: string[]; unscored: string[] } {
  const yaml = readFileSync(join(PACKAGE, `requirements/${revision}.yaml`), 'utf8');
  return {
    scored: /^server:\n((?: {2}- .+\n)+)/m.exec(yaml)![1]!.match(/(?<=- ).+/g)!,
    unscored: yaml.match(/(?<=- scenario: ).+(?=\n +leg: server)/g)!,
  };
}

export function authScenarios(node: string): string[] {
  const list = execFileSync(node, [join(PACKAGE, 'dist/index.js'), 'list', '--client'], { encoding: 'utf8' });
  return list.match(/(?<=- )auth\/\S+/g)!;
}

/** Runs one client scenario. `code` is the runner's verdict, which also knows whether the client was to fail. */
export async function runAuthScenario(node: string, scenario: string) {
  const results = tempDir();
  const client = `"${process.execPath}" "${join(repoRoot, 'test/conformance/auth-client.mjs')}"`;
  const args = [join(PACKAGE, 'dist/index.js'), 'client', '--command', client, '--scenario', scenario, '-o', results];
  const { code } = await runProcess({ command: node, args });
  const files = readdirSync(results, { recursive: true, encoding: 'utf8' });
  const read = (name: string) =>
    readFileSync(
      join(
        results,
        files.find((file) => file.endsWith(name))!,
      ),
      'utf8',
    );
  return { code, checks: JSON.parse(read('checks.json')) as Check[], output: read('stderr.txt') };
}

/** Runs every scenario of a revision, and returns the checks of each by its name. */
export async function runScenarios(node: string, url: string, revision: string): Promise<Map<string, Check[]>> {
  const results = tempDir();
  const args = [join(PACKAGE, 'dist/index.js'), 'server', '--url', url, '--requirements', revision, '-o', results];
  const { stderr } = await runProcess({ command: node, args });
  const folders = readdirSync(results);
  if (folders.length === 0) throw new Error(`The conformance runner ran nothing:\n${stderr}`);
  return new Map(
    folders.map((folder) => [
      folder.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, ''),
      JSON.parse(readFileSync(join(results, folder, 'checks.json'), 'utf8')),
    ]),
  );
}
