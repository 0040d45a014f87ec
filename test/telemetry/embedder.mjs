// A program with a tracer provider of its own, which it registers after the federation has served a read.
import { createRequire } from 'node:module';
import { createFederation } from '../../dist/index.js';

const [entry, uri] = process.argv.slice(2);
const federation = createFederation({ mcpServers: { notes: JSON.parse(entry) } });
await federation.readResource(uri);
const loadedBefore = Object.keys(createRequire(import.meta.url).cache).filter((path) => /opentelemetry/.test(path));

const { context, trace } = await import('@opentelemetry/api');
const sdk = await import('@opentelemetry/sdk-trace');
const exporter = new sdk.InMemorySpanExporter();
trace.setGlobalTracerProvider(new sdk.TracerProvider({ spanProcessors: [new sdk.SimpleSpanProcessor({ exporter })] }));
context.setGlobalContextManager(new sdk.StackContextManager().enable());

await trace.getTracer('embedder').startActiveSpan('job', (job) => federation.readResource(uri).then(() => job.end()));
await federation.close();

const { traceId } = exporter
  .getFinishedSpans()
  .find(({ name }) => name === 'job')
  .spanContext();
const spans = exporter
  .getFinishedSpans()
  .filter((span) => span.spanContext().traceId === traceId)
  .map((span) => ({ name: span.name, id: span.spanContext().spanId, parent: span.parentSpanContext?.spanId }));
console.log(JSON.stringify({ loadedBefore, spans }));
