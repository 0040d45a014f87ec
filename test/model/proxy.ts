import { EventEmitter } from 'node:events';
import http from 'node:http';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { types } from 'node:util';
import { compileFunction } from 'node:vm';
import { buildSync } from 'esbuild';
import { resolveConfig } from '../../dist/config/resolve.js';
import type { Host } from '../../dist/host.js';
import type { ModelClock } from './clock.js';

const dist = new URL('../../dist/', import.meta.url);
const [bundle] = buildSync({
  stdin: {
    contents: ['host', 'telemetry/log', 'admin/purge', 'admin/restart', 'protocol/call', 'protocol/caller']
      .map((m) => `export * from './${m}.js';`)
      .join(''),
    resolveDir: fileURLToPath(dist),
  },
  bundle: true,
  packages: 'external',
  platform: 'node',
  format: 'cjs',
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': JSON.stringify(new URL('base/bundle.js', dist)) },
  write: false,
}).outputFiles;
const load = compileFunction(
  `const { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval } = timers;${bundle!.text}`,
  ['module', 'require', 'timers', 'process'],
);
const require = createRequire(dist);

/** The bundle takes what `require` returns for a library's default export. */
function library(name: string) {
  const loaded = require(name);
  return (types.isModuleNamespaceObject(loaded) && loaded.default) || loaded;
}

const FS_WITHOUT_WATCH = { ...require('node:fs'), watch: () => Object.assign(new EventEmitter(), { close() {} }) };
const CLOSING_TIME = 30_000;

export type Spawn = (proxy: ModelProxy, command: string, env: Record<string, string>) => object;

/**
 * A proxy's process. It runs in this one and has its pid, but has a copy of the built code to itself, with timers of
 * its own. So it shares only the local store with other proxies, and can be frozen while they go on.
 */
export class ModelProxy {
  readonly host: Host;
  /** Once it listens. It has no port, and is handed its connections. */
  httpServer: http.Server | undefined;
  /** When it got SIGSTOP or SIGKILL. */
  frozenAt: number | undefined;
  /** When it was opened, or got SIGCONT. */
  awakeSince: number;
  readonly #code: any;
  readonly #unread: (() => void)[] = [];

  constructor(
    private readonly clock: ModelClock,
    config: object,
    spawn: Spawn,
    folder = process.cwd(),
  ) {
    const timers = clock.timersFor(this);
    const standIns: Record<string, unknown> = {
      'cross-spawn': (command: string, _args: string[], { env }: any) => spawn(this, command, env),
      // Events of the file system come in real time. Without them a proxy polls.
      'node:fs': FS_WITHOUT_WATCH,
      'node:http': {
        createServer: (options: object, serve: any) => this.#withoutPort(http.createServer(options, serve)),
      },
      'node:timers/promises': {
        setTimeout: (ms: number) => new Promise<void>((resolve) => timers.setTimeout(resolve, ms)),
        setImmediate: () => new Promise((resolve) => timers.setImmediate(resolve)),
      },
    };
    const ownProcess = new Proxy(process, {
      get: (real, key) => (key === 'cwd' ? () => folder : Reflect.get(real, key)),
    });
    const module = { exports: {} };
    load(module, (name: string) => standIns[name] ?? library(name), timers, ownProcess);
    const { Host, Log } = (this.#code = module.exports as any);
    this.host = new Host(resolveConfig(config as any), new Log(() => {}, 'silent'), { localStore: true });
    this.awakeSince = clock.now;
  }

  get frozen() {
    return this.frozenAt !== undefined;
  }

  /** Runs `input` as soon as the process can read it. */
  deliver(input: () => void) {
    if (this.frozen) this.#unread.push(input);
    else input();
  }

  freeze() {
    this.frozenAt ??= this.clock.now;
  }

  /** Node runs overdue timers before it reads what has arrived. */
  thaw() {
    if (!this.frozen) return;
    this.frozenAt = undefined;
    this.awakeSince = this.clock.now;
    this.clock.leap(0);
    for (const input of this.#unread.splice(0)) input();
  }

  reload(config: object) {
    this.host.reload(resolveConfig(config as any));
  }

  purge(glob: string) {
    void this.#code.purge(this.host.dispatcher, glob);
  }

  restart(server: string) {
    void this.#code.restart({ dispatcher: this.host.dispatcher, caller: { name: 'admin' } }, server);
  }

  /** Lists the tools as the `check` command does. */
  async check() {
    const { dispatcher } = this.host;
    dispatcher.startForOwnCalls('live');
    await dispatcher.handle(this.#code.detachedCall('tools/list', {}, this.#code.OPERATOR));
  }

  async close() {
    this.thaw();
    let closed = false;
    const closing = this.host.close().finally(() => (closed = true));
    for (const end = this.clock.now + CLOSING_TIME; !closed; await this.clock.settle()) {
      if (this.clock.now > end) throw new Error('The proxy did not close');
    }
    await closing;
    this.clock.forget(this);
  }

  #withoutPort(server: http.Server) {
    const listen = () => (process.nextTick(() => server.emit('listening')), server);
    return (this.httpServer = Object.assign(server, { listen, address: () => ({ port: 80 }) }));
  }
}
