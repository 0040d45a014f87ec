import type { VNode } from 'preact';

export type Tone = 'good' | 'warn' | 'bad' | 'info' | 'plain';

const CACHE_TONES: Record<string, Tone> = { hit: 'good', miss: 'info', stale: 'warn' };

export function Badge({ tone, children }: { tone: Tone; children: string }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function CacheBadge({ status }: { status: string }): VNode | null {
  return status ? <Badge tone={CACHE_TONES[status] ?? 'plain'}>{status}</Badge> : null;
}
