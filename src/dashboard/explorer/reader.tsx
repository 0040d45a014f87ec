import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ExplorerMatch } from '../../admin/explorer.js';
import type { Address } from '../address.js';
import { api } from '../api.js';
import { CacheBadge } from '../badge.js';
import { CopyButton } from '../buttons.js';
import { Failure } from '../failure.js';
import { duration } from '../format.js';
import { useQuery } from '../query.js';
import { TextField } from '../text-field.js';
import { Preview } from './preview.js';
import { TemplateFields } from './template-fields.js';
import { expandTemplate, withoutValues } from './template.js';

interface ReaderProps {
  address: Address;
  /** What the address names, if a server lists it. */
  entry: ExplorerMatch | undefined;
  /** Changes whenever a match is picked. */
  pick: object | undefined;
}

/** Reads the address's `uri`. Its form puts there a template's expansion, or any URI that is typed. */
export function Reader({ address, entry, pick }: ReaderProps): VNode {
  const { params, go } = address;
  const [template, uri] = [params.get('template'), params.get('uri')];
  const proposed = template === null ? (uri ?? '') : expandTemplate(template, params);
  const [typed, setTyped] = useState<string>();
  const [submissions, setSubmissions] = useState(0);
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => setTyped(undefined), [proposed, uri, pick]);
  useLayoutEffect(() => {
    if (pick) form.current?.scrollIntoView({ block: 'nearest' });
    if (pick && template !== null) form.current?.querySelector('input')?.focus();
  }, [pick]);
  const draft = typed ?? proposed;
  const submit = (event: Event): void => {
    event.preventDefault();
    // A listed URI is sent byte for byte, but a pasted one often brings white space along.
    const wanted = draft === proposed ? draft : draft.trim();
    if (!wanted) return;
    setTyped(undefined);
    go('push', wanted === proposed ? { uri: wanted } : { ...withoutValues(params), template: '', uri: wanted });
    setSubmissions(submissions + 1);
  };
  return (
    <section class="card stack" aria-label="Resource">
      <header>
        <h2>{entry?.name ?? 'Read a resource'}</h2>
        {entry && <span class="quiet">from {entry.server}</span>}
      </header>
      {entry?.description && <p class="quiet">{entry.description}</p>}
      <form class="stack" ref={form} onSubmit={submit}>
        {template !== null && <TemplateFields key={template} template={template} address={address} />}
        <div class="row address">
          <TextField label="URI" placeholder="mcp://server/…" value={draft} changed={setTyped} />
          <button class="primary">Read</button>
        </div>
      </form>
      {uri !== null && <Outcome key={uri} uri={uri} causes={[pick, submissions]} />}
      {uri === null && template === null && (
        <p class="empty">Choose a match or type a URI. Reads go through the same rules and cache as a client’s.</p>
      )}
    </section>
  );
}

function Outcome({ uri, causes }: { uri: string; causes: unknown[] }): VNode {
  const { value, error, pending } = useQuery((signal) => api.read(uri, signal), causes);
  const reading = pending ? undefined : value;
  return (
    <div class="stack outcome" role="group" aria-label="Result">
      <p class="spread">
        <code>{uri}</code>
        <CopyButton text={uri} what="the address that was read" />
      </p>
      {pending && <p class="quiet">Reading…</p>}
      {!pending && error && <Failure error={error} />}
      {reading && (
        <p class="quiet" role="status">
          <CacheBadge status={reading.cache} /> Read in {duration(reading.ms)}
        </p>
      )}
      {reading?.contents.map((content) => (
        <Preview content={content} asked={uri} />
      ))}
      {reading?.contents.length === 0 && <p class="empty">It has no contents.</p>}
    </div>
  );
}
