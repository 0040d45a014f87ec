import type { VNode } from 'preact';
import { Refusal } from './api.js';
import { layOut, isJson } from './explorer/json.js';

/** Why a read or a call failed, with the `data` of the server's error. */
export function Failure({ error }: { error: Error }): VNode {
  const data = error instanceof Refusal ? error.problem.data : undefined;
  return (
    <>
      <p class="problem" role="alert">
        {error.message}
      </p>
      {data && (
        <figure class="preview">
          <figcaption class="quiet">error.data</figcaption>
          <pre tabIndex={0}>{isJson(data) ? layOut(data) : data}</pre>
        </figure>
      )}
    </>
  );
}
