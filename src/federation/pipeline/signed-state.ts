import type { Call, CallMiddleware } from '../../protocol/call.js';
import { holderOf } from '../../protocol/caller.js';
import { excerpt, invalidParams } from '../../protocol/errors.js';
import { asString } from '../../protocol/json/json.js';
import { relatedTask, withOwnId } from '../../protocol/meta.js';
import { targetOf } from '../../protocol/methods.js';
import { needsInput, type Result } from '../../protocol/results.js';
import { type Signer, TAG_LENGTH } from '../../base/signer.js';
import type { TaskIds } from '../features/tasks/task-ids.js';

/**
 * To an upstream, callers that share a credential are one principal, so it would let one resume another's call or join
 * its task. This makes a `requestState`, and a task named in `_meta`, good only for the caller that was given it.
 */
export function signedState(signer: Signer, taskIds: TaskIds, severalCallers: () => boolean): CallMiddleware {
  const claims = ({ client, method, params }: Call, state: string): unknown[] => [
    'requestState',
    holderOf(client.caller),
    method,
    targetOf(method, params),
    state,
  ];

  function withOwnState(call: Call): Call {
    if (call.params.requestState === undefined) return call;
    const signed = asString(call.params.requestState) ?? '';
    const requestState = signed.slice(TAG_LENGTH);
    if (!signer.matches(signed.slice(0, TAG_LENGTH), claims(call, requestState))) {
      throw invalidParams('This requestState is unknown or has expired. Send the request again without it');
    }
    return { ...call, params: { ...call.params, requestState } };
  }

  function withOwnTask(call: Call): Call {
    const related = relatedTask(call.params);
    if (!related) return call;
    const taskId = asString(related.taskId) ?? '';
    const opened = taskIds.open(taskId, call.client.caller);
    if (!opened) throw invalidParams(`Unknown task "${excerpt(taskId)}"`);
    return { ...call, params: withOwnId(call.params, opened.own) };
  }

  function signState(result: Result, call: Call): Result {
    if (!needsInput(result) || typeof result.requestState !== 'string') return result;
    return { ...result, requestState: signer.tag(claims(call, result.requestState)) + result.requestState };
  }

  return (next) => (call) => {
    if (!severalCallers()) return next(call);
    const result = next(withOwnTask(withOwnState(call)));
    return result instanceof Promise ? result.then((value) => signState(value, call)) : signState(result, call);
  };
}
