import { certificateRemedy } from '../base/certificates.js';
import { defaultConfigFile } from '../base/home.js';
import { canonicalPath } from '../base/paths.js';
import { shellWord } from '../base/system/shell-word.js';
import type { ServerConfig } from '../config/types.js';
import type { UpstreamFailure } from '../protocol/failure.js';
import { PRODUCT } from '../protocol/vocabulary.js';

/** What to try for a server that is not serving, unless the failure has a remedy of its own. */
export function defaultRemedy(
  { name, endpoint }: ServerConfig,
  configFile: string | undefined,
  failure?: UpstreamFailure,
): string | undefined {
  if (failure?.remedy !== undefined || endpoint.type === 'unusable') return undefined;
  if (failure?.kind === 'unauthorized') {
    return `Give it a token in "headers", or run: ${commandFor('login', name, configFile)}`;
  }
  if (failure?.kind === 'timeout') {
    // A server that the era probe has silenced looks just like a slow one.
    return 'If it is only slow to start, raise its "startupTimeout". If other clients reach it at once, set "protocol": "legacy"';
  }
  if (endpoint.type === 'stdio') return 'Run its command by hand. Variables that it needs must be in its "env"';
  return certificateRemedy(failure?.message ?? '') ?? 'Check its "url", and that the server is running';
}

/** A command as a person can paste it. */
export function commandFor(command: string, server: string | undefined, configFile = 'FILE'): string {
  const isDefault = canonicalPath(configFile) === canonicalPath(defaultConfigFile());
  const config = isDefault ? [] : ['--config', configFile];
  const words = server?.startsWith('-') ? [...config, '--', server] : [server ?? [], config].flat();
  return [PRODUCT.name, command, ...words.map(shellWord)].join(' ');
}
