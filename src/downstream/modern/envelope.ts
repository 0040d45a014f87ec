// The per-request fields of the modern era: https://modelcontextprotocol.io/specification/2026-07-28/basic/index#meta
import type { Client } from '../../protocol/call.js';
import type { Caller } from '../../protocol/caller.js';
import { Code, excerpt, invalidParams, RpcError } from '../../protocol/errors.js';
import { asObject, isObject, type JsonObject } from '../../protocol/json/json.js';
import { isRequestId } from '../../protocol/messages.js';
import { isLogLevel, LOG_LEVELS, type LogLevel, Meta, MODERN } from '../../protocol/vocabulary.js';

export interface Envelope {
  client: Client;
  logLevel: LogLevel | undefined;
  /** The request's params without these fields. */
  params: JsonObject;
}

const FIELDS = new Set<string>([Meta.protocolVersion, Meta.clientInfo, Meta.clientCapabilities, Meta.logLevel]);

/** Whether a request presents itself as modern, validly or not. */
export function claimsModern(params: JsonObject): boolean {
  return asObject(params._meta)?.[Meta.protocolVersion] !== undefined;
}

export function versionOf(params: JsonObject): string {
  const version = asObject(params._meta)?.[Meta.protocolVersion];
  if (typeof version === 'string') return version;
  throw invalidParams(`"_meta" must name "${Meta.protocolVersion}", unless the client has sent initialize`);
}

export function unsupportedVersion(requested: string): RpcError {
  const message = `Unsupported protocol version "${excerpt(requested)}". Use ${MODERN}, or initialize for earlier ones`;
  return new RpcError(Code.unsupportedVersion, message, { supported: [MODERN], requested });
}

/** Throws the error that the specification asks for if a field is missing or malformed. */
export function openEnvelope(params: JsonObject, caller: Caller, id?: string): Envelope {
  const revision = versionOf(params);
  if (revision !== MODERN) throw unsupportedVersion(revision);
  const meta = params._meta as JsonObject;
  const capabilities = meta[Meta.clientCapabilities];
  const info = meta[Meta.clientInfo];
  const logLevel = meta[Meta.logLevel];
  if (!isObject(capabilities)) throw malformed(Meta.clientCapabilities, 'an object');
  if (info !== undefined && !(isObject(info) && typeof info.name === 'string' && typeof info.version === 'string')) {
    throw malformed(Meta.clientInfo, 'an object with a name and a version');
  }
  if (logLevel !== undefined && !isLogLevel(logLevel)) {
    throw malformed(Meta.logLevel, `one of ${LOG_LEVELS.join(', ')}`);
  }
  if (meta.progressToken !== undefined && !isRequestId(meta.progressToken)) {
    throw malformed('progressToken', 'a string or a number');
  }
  let rest: JsonObject | undefined;
  for (const key in meta) if (!FIELDS.has(key)) (rest ??= {})[key] = meta[key];
  params._meta = rest;
  return { client: { caller, era: 'modern', revision: MODERN, capabilities, info, id }, logLevel, params };
}

function malformed(field: string, expected: string): RpcError {
  return invalidParams(`"${field}" in "_meta" must be ${expected}`);
}
