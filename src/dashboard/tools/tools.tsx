import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { UpstreamStatus } from '../../admin/status.js';
import type { Address } from '../address.js';
import { api } from '../api.js';
import { Badge } from '../badge.js';
import { Finder, listsVersion } from '../explorer/finder.js';
import { useQuery } from '../query.js';
import { Form } from './form.js';
import { Result } from './result.js';
import { useTrial } from './trials.js';

/** The address holds the search and the `tool`. It holds no arguments, and opening it calls nothing. */
export function Tools({ address, upstreams }: { address: Address; upstreams: UpstreamStatus[] }): VNode {
  const chosen = address.params.get('tool') ?? '';
  return (
    <div class="explorer">
      <Finder
        title="Tools"
        placeholder="Search tools"
        {...{ address, upstreams, chosen }}
        search={api.tools}
        choose={({ id }) => address.go('push', { tool: id })}
      />
      {chosen ? (
        <Tool key={chosen} name={chosen} version={listsVersion(upstreams)} />
      ) : (
        <p class="card empty">Choose a tool. A call is a real one, under the same rules as a client’s.</p>
      )}
    </div>
  );
}

function Tool({ name, version }: { name: string; version: string }): VNode {
  const { value, error } = useQuery((signal) => api.tool(name, signal), [version], { retry: true });
  const trial = useTrial(name);
  // A look-up that fails for a moment must not take away the form.
  const latest = useRef(value);
  const tool = (latest.current = value ?? latest.current);
  const shapes = tool && JSON.stringify(tool.shapes);
  const firstShapes = (useRef(shapes).current ??= shapes);
  const header = useRef<HTMLElement>(null);
  useEffect(() => header.current?.scrollIntoView({ block: 'nearest' }), []);
  return (
    <section class="card stack" aria-label="Tool">
      <header ref={header}>
        <h2>
          {name}{' '}
          {tool && <Badge tone={tool.readOnly ? 'good' : 'warn'}>{tool.readOnly ? 'read-only' : 'may write'}</Badge>}
        </h2>
        {tool && <span class="quiet">from {tool.server}</span>}
      </header>
      {error && <p class="problem">{error.message}</p>}
      {tool?.description && <p class="quiet description">{tool.description}</p>}
      {shapes !== firstShapes && (
        <p class="notice">The server has changed this tool’s arguments. Check what you entered.</p>
      )}
      {tool && <Form key={shapes} tool={tool} trial={trial} />}
      {trial.call && <Result name={name} call={trial.call} />}
    </section>
  );
}
