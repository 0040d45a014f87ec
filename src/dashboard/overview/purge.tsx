import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { UpstreamStatus } from '../../admin/status.js';
import { api } from '../api.js';
import { dropRepeat } from '../buttons.js';
import { plural } from '../format.js';
import { TextField } from '../text-field.js';

interface PurgeProps {
  upstreams: UpstreamStatus[];
  /** Whether the entries are shared through Redis, where they cannot be counted. */
  shared: boolean;
  done: () => void;
}

export function Purge({ upstreams, shared, done }: PurgeProps): VNode {
  const [typed, setTyped] = useState('');
  const [outcome, setOutcome] = useState('');
  const glob = typed.trim();
  const server = upstreams.find(({ prefix }) => prefix && glob === `mcp://${prefix}/*`);
  const purge = (pattern: string): void => {
    api.purge(pattern).then(
      ({ purged }) => {
        setOutcome(
          `Purged ${plural(purged, 'entry', 'entries')}${shared ? ' here, and those in Redis and other replicas' : ''}.`,
        );
        done();
      },
      ({ message }: Error) => setOutcome(`The purge failed: ${message}`),
    );
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    if (glob) purge(glob);
    else setOutcome('Type a glob, or choose “Purge all”.');
  };
  return (
    <form onSubmit={submit}>
      <h3>Purge</h3>
      <div class="row">
        <TextField label="URIs to purge" placeholder="mcp://docs/*" value={typed} changed={setTyped} />
        <button onClick={dropRepeat}>Purge</button>
        <button type="button" onClick={(click) => dropRepeat(click) || purge('*')}>
          Purge all
        </button>
      </div>
      {server && (
        <p class="quiet">
          This matches the resources of {server.name}, and leaves its tool results and prompts. Those go by name, such
          as <code>{server.prefix}__*</code>.
        </p>
      )}
      <p class="quiet" role="status">
        {outcome}
      </p>
    </form>
  );
}
