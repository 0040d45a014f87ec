// https://prometheus.io/docs/instrumenting/exposition_formats/
import type { Series } from '../telemetry/activity.js';
import { HEALTHS } from './health.js';
import type { Status, UpstreamState, UpstreamStatus } from './status.js';

export const METRICS_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

const STATES: UpstreamState[] = ['starting', 'up', 'idle', 'hung', 'down', 'needs-login'];

/** Values come from the config or from fixed lists, never from a request, so their number is bounded. */
type Labels = Record<string, string>;
type Sample = [labels: Labels, value: number, suffix?: string];
type Family = [name: string, type: 'counter' | 'gauge' | 'histogram', help: string, samples: Sample[]];

export function metrics(status: Status): string {
  return [...proxyFamilies(status), ...upstreamFamilies(status), ...cacheFamilies(status)].map(encode).join('');
}

function proxyFamilies({ version, uptimeMs, listeners, rejectedReload, requests, latencyBounds }: Status): Family[] {
  const outcomes = requests.flatMap(({ upstream, method, ok, error, cancelled }) =>
    split({ upstream, method }, 'outcome', { ok, error, cancelled }),
  );
  const durations = requests.flatMap((series) => histogram(series, latencyBounds));
  return [
    ['build_info', 'gauge', 'The running version.', [[{ version }, 1]]],
    ['uptime_seconds', 'gauge', 'Time since the process started.', [[{}, uptimeMs / 1000]]],
    ['listeners', 'gauge', 'Legacy sessions and modern listen streams.', [[{}, listeners]]],
    ['config_rejected', 'gauge', '1 while an edit of the config is refused.', [[{}, Number(!!rejectedReload)]]],
    ['requests_total', 'counter', "Clients' requests.", outcomes],
    ['request_duration_seconds', 'histogram', 'Time taken to answer a request.', durations],
  ];
}

function upstreamFamilies(status: Status): Family[] {
  const each = perUpstream(status);
  const states = each(({ state }) => oneOf(STATES, state), 'state');
  const healths = each(({ health }) => oneOf(HEALTHS, health), 'health');
  return [
    ['upstream_state', 'gauge', '1 for the state that the upstream is in.', states],
    ['upstream_health', 'gauge', '1 for how the upstream serves its clients.', healths],
    ['upstream_recent_crashes', 'gauge', 'Crashes in the last ten minutes.', each((it) => it.recentCrashes)],
    ['upstream_restarts_total', 'counter', 'Restarts and reconnections.', each((it) => it.restarts)],
    ['upstream_sent_bytes_total', 'counter', 'Results sent to clients.', each((it) => it.sentBytes)],
    ['upstream_connections', 'gauge', 'Connections to the upstream.', each((it) => it.connections)],
    ['upstream_active_requests', 'gauge', 'Requests that the upstream is working on.', each((it) => it.active)],
    ['upstream_queued_requests', 'gauge', 'Requests waiting for their turn.', each((it) => it.queued)],
    ['upstream_subscriptions', 'gauge', 'Resources subscribed to.', each((it) => it.subscriptions)],
    ['upstream_items', 'gauge', 'Entries in the lists of the upstream.', each((it) => it.counts, 'kind')],
  ];
}

function cacheFamilies(status: Status): Family[] {
  const each = perUpstream(status);
  const { redisUp } = status.cache;
  const redis: Sample[] = redisUp === undefined ? [] : [[{}, Number(redisUp)]];
  const reads = each(
    ({ cache: { hits, misses, shared, stale } }) => ({ hit: hits, miss: misses, shared, stale }),
    'result',
  );
  return [
    ['cache_reads_total', 'counter', 'Reads that the cache answered or stored.', reads],
    ['cache_not_stored_total', 'counter', 'Answers that were not stored.', each((it) => it.cache.notCached, 'reason')],
    ['cache_evictions_total', 'counter', 'Entries dropped to make room.', each((it) => it.cache.evictions)],
    ['cache_invalidations_total', 'counter', 'Entries ended early.', each((it) => it.cache.invalidations)],
    ['cache_saved_seconds_total', 'counter', 'Upstream time saved.', each((it) => it.cache.savedMs / 1000)],
    ['cache_entries', 'gauge', 'Entries in memory.', each((it) => it.cache.entries)],
    ['cache_bytes', 'gauge', 'Size of the entries in memory.', each((it) => it.cache.bytes)],
    ['cache_max_bytes', 'gauge', 'The limit for all upstreams together.', [[{}, status.cache.maxSize]]],
    ['redis_up', 'gauge', '1 while Redis is reachable.', redis],
  ];
}

type Figure = (upstream: UpstreamStatus) => number | Record<string, number>;

/** A figure with parts gets one sample for each, told apart by `label`. */
function perUpstream({ upstreams }: Status): (figure: Figure, label?: string) => Sample[] {
  return (figure, label = '') =>
    upstreams.flatMap((upstream): Sample[] => {
      const value = figure(upstream);
      const labels = { upstream: upstream.name };
      return typeof value === 'number' ? [[labels, value]] : split(labels, label, value);
    });
}

function oneOf(all: readonly string[], current: string): Record<string, number> {
  return Object.fromEntries(all.map((one) => [one, Number(one === current)]));
}

function split(labels: Labels, label: string, values: Record<string, number>): Sample[] {
  return Object.entries(values).map(([part, value]) => [{ ...labels, [label]: part }, value]);
}

function histogram({ upstream, method, buckets, totalMs }: Series, bounds: readonly number[]): Sample[] {
  let count = 0;
  const cumulative = buckets.map((size, at): Sample => {
    const bound = bounds[at];
    return [{ upstream, method, le: bound === undefined ? '+Inf' : String(bound / 1000) }, (count += size), '_bucket'];
  });
  return [...cumulative, [{ upstream, method }, totalMs / 1000, '_sum'], [{ upstream, method }, count, '_count']];
}

function encode([family, type, help, samples]: Family): string {
  const name = `mcp_federate_${family}`;
  const lines = samples.map(([labels, value, suffix = '']) => {
    const pairs = Object.entries(labels).map(([key, text]) => `${key}="${escaped(text)}"`);
    return `${name}${suffix}${pairs.length > 0 ? `{${pairs.join(',')}}` : ''} ${value}\n`;
  });
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join('')}`;
}

function escaped(text: string): string {
  return text.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n');
}
