// Runs tests with Node's Windows build under Wine, where only loopback can be reached. Arguments go to vitest.
// WINE_TESTS names a folder in which the installed parts are kept for the next run.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const root = join(import.meta.dirname, '../..');
const kept = process.env.WINE_TESTS ?? join(root, 'node_modules/.cache/wine');
const node = join(kept, 'node');
const { version } = JSON.parse(readFileSync(join(root, 'node_modules/rolldown/package.json'), 'utf8'));
const bundler = join(kept, `rolldown-${version}`);
const OFFLINE = ['unshare', '--map-root-user', '--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];
const PATH = `${process.env.PATH}:/usr/sbin`;

const onDrive = (path) => `Z:${path}`;
const works = (command, ...args) => spawnSync(command, args, { env: { ...process.env, PATH } }).status === 0;
const install = (command, ...args) => execFileSync(command, args, { stdio: 'inherit' });

function skip(reason) {
  const required = process.env.CI === 'true';
  console.error(`${required ? 'FAILED' : 'SKIPPED'}: the tests under Wine need ${reason}.`);
  process.exit(required ? 1 : 0);
}

if (!works(...OFFLINE, 'true')) skip('Linux with unshare, ip and user namespaces');
if (!works('wine', '--version')) skip('wine');
mkdirSync(kept, { recursive: true });
if (!existsSync(join(node, 'node.exe'))) {
  if (!works('micromamba', '--version')) skip(`micromamba, or Node's Windows build in ${node}`);
  install('micromamba', 'create', '-y', '-q', '-p', node, '--platform', 'win-64', '-c', 'conda-forge', 'nodejs=22');
}
if (!existsSync(join(bundler, 'node_modules'))) {
  // Vitest's bundler as WebAssembly, which npm takes for another processor.
  const binding = `@rolldown/binding-wasm32-wasi@${version}`;
  install('npm', 'install', '--prefix', bundler, '--force', '--ignore-scripts', '--loglevel=error', binding);
}

const SCRIPT = `
  trap 'wineserver -k' EXIT
  # Node refuses to start under Wine's default version of Windows.
  [ -e "$WINEPREFIX/ready" ] || { wine winecfg -v win10 && touch "$WINEPREFIX/ready"; } || exit
  wine node --no-warnings node_modules/vitest/vitest.mjs run --config test/wine/vitest.config.mjs --configLoader native "$@"`;

// Node under Wine cannot use a Linux pipe or terminal, so the output goes through a file.
const scratch = mkdtempSync(join(tmpdir(), 'wine-'));
const log = openSync(join(scratch, 'log'), 'a');
const tests = spawn(OFFLINE[0], [...OFFLINE.slice(1), 'sh', '-c', SCRIPT, 'sh', ...process.argv.slice(2)], {
  cwd: root,
  stdio: ['ignore', log, log],
  env: {
    PATH,
    HOME: scratch,
    LC_ALL: 'C.UTF-8',
    NO_COLOR: '1',
    WINEPREFIX: join(kept, 'prefix'),
    WINEPATH: onDrive(node).replaceAll('/', '\\'),
    WINEDEBUG: '-all',
    WINEDLLOVERRIDES: 'mscoree,mshtml,winemenubuilder.exe=',
    NODE_PATH: onDrive(join(bundler, 'node_modules')),
    NODE_OPTIONS: `--require="${onDrive(join(import.meta.dirname, 'keep-alive.cjs'))}"`,
  },
});
const tail = spawn('tail', ['-n+1', '-f', `--pid=${tests.pid}`, join(scratch, 'log')], { stdio: 'inherit' });
const [[status]] = await Promise.all([once(tests, 'exit'), once(tail, 'exit')]);
closeSync(log);
rmSync(scratch, { recursive: true, force: true });
process.exit(status ?? 1);
