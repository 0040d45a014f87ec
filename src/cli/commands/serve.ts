import { setImmediate as nextTurn } from 'node:timers/promises';
import { register } from '../../admin/local/register.js';
import { ConfigError } from '../../config/errors.js';
import { loadConfig } from '../../config/load.js';
import { refuseNewFlaws } from '../../config/sections/flaws.js';
import { withProfile } from '../../config/sections/profiles.js';
import type { Config } from '../../config/types.js';
import { Host } from '../../host.js';
import { LogWriter } from '../../logs/writer.js';
import { messageOf } from '../../protocol/errors.js';
import { ignore, within } from '../../base/waiting.js';
import { onFirstWork } from '../../base/work.js';
import { exportTraces } from '../../telemetry/export.js';
import { Log, type Severity } from '../../telemetry/log.js';
import { stderrSink } from '../../telemetry/stderr-sink.js';
import { refuseOwnDescendant } from '../ancestry.js';
import { keepHeapRoom } from '../heap-room.js';
import { projectGuards } from '../project-guards.js';
import { watchFile } from '../../base/watch-file.js';
import { writeWithoutBlocking } from '../../base/system/pipes.js';
import { END_SIGNALS, RELOAD_SIGNAL } from '../../base/system/signals.js';

export interface ServeOptions {
  config: string;
  port?: number;
  host?: string;
  ttl?: string;
  profile?: string;
  client?: string;
  logLevel: Severity;
}

const FLUSH_MS = 2000;
/** How long a client may take to ask for its tools after the handshake, and still come before other work. */
const FIRST_LIST_MS = 5;

export async function serveCommand(options: ServeOptions): Promise<void> {
  if (options.host !== undefined && options.port === undefined) throw new ConfigError('--host needs --port');
  const { ttl, client } = options;
  const load = (): Config =>
    withProfile(loadConfig(options.config, { ttl, client, confineFlaws: true }), options.profile);
  const archive = options.logLevel === 'silent' ? undefined : new LogWriter(options.config);
  const log = new Log(stderrSink(), options.logLevel, archive);
  let host: Host;
  const middleware = client === undefined ? [] : [projectGuards(client, () => host.dispatcher)];
  try {
    host = new Host(load(), log, { localStore: true, middleware });
  } catch (error) {
    // The client will say no more than that the connection closed.
    if (error instanceof ConfigError) archive?.record({ level: 'error', message: error.message });
    throw error;
  }
  refuseOwnDescendant(options.config);
  const flushTraces = await exportTraces(log);

  for (const stream of [process.stdout, process.stderr]) writeWithoutBlocking(stream);
  // One fault must not cost the user every server.
  process.stderr.on('error', ignore);
  process.on('uncaughtException', (error) => log.error(`Unexpected error: ${error.stack ?? messageOf(error)}`));
  const stop = async (): Promise<void> => {
    log.info('Shutting down once the requests in flight are answered');
    await host.close();
    await nextTurn();
    await flushTraces();
    const flushed = [process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done)));
    await within(FLUSH_MS, Promise.all(flushed));
    process.exit(0);
  };

  const reload = (): void => {
    try {
      const edited = load();
      refuseNewFlaws(host.dispatcher.config, edited);
      host.reload(edited);
      host.dispatcher.rejectedReload = undefined;
      log.info('The config was reloaded');
    } catch (error) {
      host.dispatcher.rejectedReload = { at: Date.now(), error: log.redact(messageOf(error)) };
      log.error(`The config was not reloaded, and the running one stays: ${messageOf(error)}`);
    }
  };
  for (const signal of END_SIGNALS) process.on(signal, signal === RELOAD_SIGNAL ? reload : () => void stop());
  watchFile(options.config, reload);
  onFirstWork(keepHeapRoom);

  if (options.port === undefined) {
    const served = host.serveStreams(process.stdin, process.stdout);
    // The client's handshake is usually waiting in the pipe. It takes a turn to begin reading, and one to answer.
    setImmediate(() =>
      setImmediate(() => setTimeout(() => void register(host.dispatcher, options.config), FIRST_LIST_MS)),
    );
    return served.then(stop);
  }
  const url = await host.listen(options.port, options.host).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'EADDRINUSE' ? new Error(`Port ${options.port} is in use. Choose another with --port`) : error;
  });
  await register(host.dispatcher, options.config, url);
  log.info(`Serving MCP at ${url} and the dashboard at ${url.slice(0, -'mcp'.length)}`);
  log.info("To connect a client, give it that URL. The manual has each one's entry in docs/clients.md");
  // Off a terminal the log is JSON, and a person may still be reading: in an editor's pane, or through `tee`.
  if (!process.stderr.isTTY && options.logLevel !== 'silent') console.log(`Serving MCP at ${url}`);
}
