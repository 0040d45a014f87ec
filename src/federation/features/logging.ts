import type { Call } from '../../protocol/call.js';
import { invalidParams } from '../../protocol/errors.js';
import type { JsonObject } from '../../protocol/json/json.js';
import { isLogLevel, LOG_LEVELS } from '../../protocol/vocabulary.js';
import type { Registry } from '../servers/registry.js';

export async function setLogLevel(registry: Registry, { client, params: { level } }: Call): Promise<JsonObject> {
  if (!isLogLevel(level)) throw invalidParams(`"level" must be one of ${LOG_LEVELS.join(', ')}`);
  if (client.session) client.session.logLevel = level;
  await Promise.all(registry.connectionsFor(client).map((connection) => connection.setLogLevel(level)));
  return {};
}
