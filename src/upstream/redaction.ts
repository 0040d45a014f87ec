import { RpcError } from '../protocol/errors.js';
import { asString, isObject, type Json } from '../protocol/json.js';
import type { Log } from '../telemetry/log.js';

/** Servers like to quote the credential that they reject, and it is the operator's, not the client's. */
export function withoutSecrets({ code, message, data }: RpcError, log: Log): RpcError {
  const clean = (value: Json): Json => {
    const text = asString(value);
    if (text !== undefined) return log.redact(text);
    if (Array.isArray(value)) return value.map(clean);
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, member && clean(member)]));
  };
  return new RpcError(code, log.redact(message), data && clean(data));
}
