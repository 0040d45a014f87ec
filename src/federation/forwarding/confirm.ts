import { Code } from '../../protocol/errors.js';
import { UpstreamFailure } from '../../protocol/failure.js';
import { methodOf } from '../../protocol/methods.js';
import type { CatalogList } from '../catalog/list.js';
import type { RoutedCall, Step } from './routed-call.js';

/**
 * Routing may have gone by a saved catalog, so that a cache hit starts no server. A call that is to be sent is judged by
 * the running server's list, and follows its client's roots.
 */
export const confirm: Step = (next) => (routed) => {
  const { call, connection } = routed;
  const list = listOf(routed);
  const ready = connection.isReady(list, routed.target) && !differs(routed, list);
  const fetched = ready ? next(routed) : call.cancellation.race(confirmed(routed, list)).then(() => next(routed));
  if (ready && !connection.mirrorsHeaders) return fetched;
  return Promise.resolve(fetched).catch(async (error: unknown) => {
    // The server has refused the call unread, over headers that its schema for the tool may have gained meanwhile.
    if (!(error instanceof UpstreamFailure) || error.refusal !== Code.headerMismatch) throw error;
    list?.expire();
    await list?.confirm();
    await confirmed(routed, list);
    throw error;
  });
};

async function confirmed(routed: RoutedCall, list: CatalogList | undefined): Promise<void> {
  const { connection } = routed;
  await connection.getReady(list, routed.target);
  if (!differs(routed, list)) return;
  throw new UpstreamFailure('misplaced', connection.upstream.name, 'its list has changed', { remedy: 'Try again' });
}

/** Whether the connection lists the call's target otherwise than routing found it. */
function differs({ target, item }: RoutedCall, list: CatalogList | undefined): boolean {
  return !!list && target !== undefined && list.byOwn(target) !== item;
}

function listOf({ call, connection }: RoutedCall): CatalogList | undefined {
  const { listedIn } = methodOf(call.method);
  return listedIn && connection.catalog.list(listedIn);
}
