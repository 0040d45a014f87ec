// https://opentelemetry.io/docs/specs/semconv/gen-ai/mcp/
import { createRequire } from 'node:module';
import type * as Api from '@opentelemetry/api';
import type { Attributes, Context, Span, Tracer } from '@opentelemetry/api';
import type * as Core from '@opentelemetry/core';
import type { Endpoint } from '../config/types.js';
import type { Call, Handler } from '../protocol/call.js';
import { Cancelled, excerpt, toRpcError } from '../protocol/errors.js';
import { asObject, asString, type JsonObject } from '../protocol/json.js';
import { EncodedResult, type Result } from '../protocol/results.js';
import { PRODUCT } from '../protocol/vocabulary.js';
import { UpstreamFailure } from '../upstream/failure.js';
import type { Log } from './log.js';
import type { Send, UpstreamRequest } from './tracing.js';

const MAX_URI_LENGTH = 2000;
/** Keyed by `route`, which all copies of a call share. */
const serverContexts = new WeakMap<Call['route'], Context>();

let loaded: { api: typeof Api; w3c: Api.TextMapPropagator } | undefined;

/** Required on first use: importing would delay every start, and `import()` would make a cache hit wait. */
function otel(): NonNullable<typeof loaded> {
  if (loaded) return loaded;
  const require = createRequire(import.meta.url);
  // MCP prescribes this format for `_meta`, whichever propagators the program uses for HTTP.
  const { W3CTraceContextPropagator } = require('@opentelemetry/core') as typeof Core;
  return (loaded = { api: require('@opentelemetry/api') as typeof Api, w3c: new W3CTraceContextPropagator() });
}

const tracer = (): Tracer => otel().api.trace.getTracer(PRODUCT.name, PRODUCT.version);

export function serverSpan(call: Call, log: Log, handler: Handler): Result | Promise<Result> {
  const { context, trace, SpanKind } = otel().api;
  const { method, params, client, route } = call;
  const { name, attributes } = describe(method, params, client.revision, log);
  const ambient = context.active();
  const parent = extract(ambient, params);
  const displaced = parent === ambient ? undefined : trace.getSpanContext(ambient);
  const links = displaced && [{ context: displaced }];
  const span = tracer().startSpan(name, { kind: SpanKind.SERVER, attributes, links }, parent);
  serverContexts.set(route, trace.setSpan(parent, span));
  const end = (): void => {
    if (route.upstream) span.setAttribute('mcp_federate.upstream', route.upstream);
    if (route.cache) span.setAttribute('mcp_federate.cache.status', route.cache);
    span.end();
  };
  return observe(span, () => handler(call), end);
}

export function clientSpan(request: UpstreamRequest, log: Log, send: Send): Promise<JsonObject> {
  const { context, trace, SpanKind, ROOT_CONTEXT, defaultTextMapSetter } = otel().api;
  const { server, revision, method, params, call } = request;
  const { name, attributes } = describe(method, params, revision, log);
  Object.assign(attributes, network(server.endpoint), { 'mcp_federate.upstream': server.name });
  // A background refresh has no server span of its own, but its params name the trace that set it off.
  const parent = (call && serverContexts.get(call.route)) ?? extract(ROOT_CONTEXT, params);
  const span = tracer().startSpan(name, { kind: SpanKind.CLIENT, attributes }, parent);
  const own = trace.setSpan(parent, span);
  const meta = { ...asObject(params._meta) };
  otel().w3c.inject(own, meta, defaultTextMapSetter);
  return observe(
    span,
    () => context.with(own, send, undefined, { ...params, _meta: meta }),
    () => span.end(),
  );
}

function extract(base: Context, params: JsonObject): Context {
  const meta = asObject(params._meta);
  const carrier = { traceparent: asString(meta?.traceparent), tracestate: asString(meta?.tracestate) };
  return otel().w3c.extract(base, carrier, otel().api.defaultTextMapGetter);
}

function describe(
  method: string,
  params: JsonObject,
  revision: string | undefined,
  log: Log,
): { name: string; attributes: Attributes } {
  const attributes: Attributes = { 'mcp.method.name': method, 'mcp.protocol.version': revision };
  const uri = asString(params.uri);
  if (uri !== undefined && method.startsWith('resources/')) {
    attributes['mcp.resource.uri'] = excerpt(log.redact(uri), MAX_URI_LENGTH);
  }
  if (method !== 'tools/call' && method !== 'prompts/get') return { name: method, attributes };
  const target = excerpt(log.redact(asString(params.name) ?? ''));
  if (method === 'prompts/get') attributes['gen_ai.prompt.name'] = target;
  else Object.assign(attributes, { 'gen_ai.tool.name': target, 'gen_ai.operation.name': 'execute_tool' });
  return { name: `${method} ${target}`, attributes };
}

function network(endpoint: Endpoint): Attributes {
  if (!('url' in endpoint)) return endpoint.type === 'stdio' ? { 'network.transport': 'pipe' } : {};
  const { hostname, port, protocol } = new URL(endpoint.url);
  return {
    'network.transport': 'tcp',
    'network.protocol.name': 'http',
    'server.address': hostname,
    'server.port': Number(port || (protocol === 'https:' ? 443 : 80)),
  };
}

/** Notes on `span` how `work` turns out, and leaves it as synchronous as it was. */
function observe<T extends Result | Promise<Result>>(span: Span, work: () => T, end: () => void): T {
  const answered = (result: Result): void => {
    if (!(result instanceof EncodedResult) && result.isError === true) markError(span, 'tool_error');
    end();
  };
  const failed = (error: unknown): void => {
    if (error instanceof Cancelled) markError(span, 'cancelled');
    else if (error instanceof UpstreamFailure) markError(span, error.kind);
    else {
      const code = String(toRpcError(error).code);
      markError(span.setAttribute('rpc.response.status_code', code), code);
    }
    end();
  };
  try {
    const outcome = work();
    if (outcome instanceof Promise) outcome.then(answered, failed);
    else answered(outcome);
    return outcome;
  } catch (error) {
    failed(error);
    throw error;
  }
}

/** Without the error's message, which may quote arguments, contents or an upstream's stderr. */
function markError(span: Span, type: string): void {
  span.setAttribute('error.type', type).setStatus({ code: otel().api.SpanStatusCode.ERROR });
}
