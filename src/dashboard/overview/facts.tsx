import type { VNode } from 'preact';

export function Facts({ facts }: { facts: Record<string, string> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(facts).map(([term, value]) => (
        <div key={term}>
          <dt>{term}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
