import { setHook } from '../../protocol/call.js';
import { UpstreamFailure } from '../../protocol/failure.js';
import type { ServerState } from '../servers/client-state.js';
import { mayHoldState } from '../sharing.js';
import type { Step } from './routed-call.js';

const NOTICE = 'What your earlier calls set up in it is gone, and any state there is lost';
const SET_UP = 'Set it up again before you go on';
const NO_STATE = 'If the server keeps no state, "stateless": true avoids this';

/**
 * Fails a client's tool call, once, if the process or session that its writes went to has ended. The call would
 * otherwise run on the server's defaults, such as in another folder.
 */
export const tellLostState: Step = (next) => (routed) => {
  const { call, connection, writes } = routed;
  if (!writes && call.method !== 'tools/call') return next(routed);
  const { client } = call;
  const { ledger, name } = connection.upstream;
  const atFirst = ledger.stateOf(client);
  if (!atFirst && !mayHoldState(connection)) return next(routed);
  let own: ServerState | undefined;
  const isLost = (state: ServerState | undefined): state is ServerState => !!state && state !== connection.state;
  const refusal = ({ lostBecause = 'it was replaced' }: ServerState): UpstreamFailure =>
    new UpstreamFailure('state-lost', name, `this call was not sent. ${NOTICE}, since ${lostBecause}`, {
      remedy: `${SET_UP}. ${NO_STATE}`,
    });

  if (isLost(atFirst)) {
    // Calls that arrived together with this one were made in the same belief, and fail too.
    queueMicrotask(() => ledger.forget(client, atFirst));
    throw refusal(atFirst);
  }
  setHook(call, 'beforeSend', () => {
    const state = atFirst ?? ledger.stateOf(client);
    // A first write that is sent again has lost nothing.
    if (isLost(state) && (atFirst || state !== own)) throw refusal(state);
    if (writes) own = connection.noteWrite(client);
  });
  const fetched = next(routed);
  if (!(fetched instanceof Promise)) return fetched;
  return fetched.catch((error: unknown) => {
    const state = atFirst ?? ledger.stateOf(client);
    if (!(error instanceof UpstreamFailure) || error.kind === 'misplaced' || !isLost(state)) throw error;
    ledger.forget(client, state);
    throw error.kind === 'state-lost' ? error : error.withNotice(`${NOTICE}. ${SET_UP}`);
  });
};
