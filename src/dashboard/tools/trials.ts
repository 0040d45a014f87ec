// Each tool's arguments and last call. They are kept outside the views, so that leaving one loses and cancels nothing.
import { useEffect, useState } from 'preact/hooks';
import type { ToolOutcome, ToolProgress } from '../../admin/tools.js';
import { api, Refusal, Unauthorized } from '../api.js';
import { recall, remember } from '../tab-storage.js';
import { type Draft, draftOf } from './draft.js';

export type CallState =
  | { step: 'running'; progress?: ToolProgress; cancel: () => void }
  | { step: 'answered'; outcome: ToolOutcome }
  | { step: 'refused'; error: Error }
  /** The server may have got the call, and has not answered. */
  | { step: 'unknown'; because: string };

export interface Trial {
  draft: Draft;
  /** Set while the arguments are edited as JSON. It replaces `draft` when that ends. */
  text?: string;
  call?: CallState & { json: string; at: number };
}

/** What outlives a reload. */
interface Saved {
  json: string;
  at: number;
  answered: boolean;
}

const trials = new Map<string, Trial>();
const listeners = new Set<() => void>();

function trialOf(tool: string): Trial {
  if (!trials.has(tool)) trials.set(tool, restored(recall<Saved>(`call/${tool}`)));
  return trials.get(tool) as Trial;
}

function restored(saved: Saved | undefined): Trial {
  if (!saved) return { draft: undefined };
  const { json, at, answered } = saved;
  const because = 'The page got no answer before it was left.';
  return { draft: draftOf(json), call: answered ? undefined : { json, at, step: 'unknown', because } };
}

export function update(tool: string, changes: Partial<Trial>): void {
  trials.set(tool, { ...trialOf(tool), ...changes });
  for (const listener of listeners) listener();
}

export function useTrial(tool: string): Trial {
  const [, setChange] = useState({});
  useEffect(() => {
    const listener = (): void => setChange({});
    listeners.add(listener);
    // A call may have ended between the first rendering and this effect.
    listener();
    return () => void listeners.delete(listener);
  }, []);
  return trialOf(tool);
}

/** Does nothing while the tool's last call runs. */
export function startCall(tool: string, json: string): void {
  if (trialOf(tool).call?.step === 'running') return;
  const at = Date.now();
  const asking = new AbortController();
  const cancel = (): void => asking.abort();
  const enter = (state: CallState): void => {
    // Signing out has forgotten it.
    if (state.step !== 'running' && trials.get(tool)?.call?.at !== at) return;
    update(tool, { call: { ...state, json, at } });
    const answered = state.step === 'answered' || state.step === 'refused';
    if (state.step !== 'running' || !state.progress) remember(`call/${tool}`, { json, at, answered } satisfies Saved);
  };
  enter({ step: 'running', cancel });
  api
    .call(tool, json, asking.signal, (progress) => enter({ step: 'running', progress, cancel }))
    .then(
      (outcome) => enter({ step: 'answered', outcome }),
      (error: Error) =>
        enter(asking.signal.aborted ? { step: 'unknown', because: 'You cancelled it.' } : stateAfter(error)),
    );
}

function stateAfter(error: Error): CallState {
  const certain = error instanceof Unauthorized || (error instanceof Refusal && !error.problem.mayHaveRun);
  return certain ? { step: 'refused', error } : { step: 'unknown', because: `No answer came (${error.message}).` };
}

export function forgetTrials(): void {
  for (const { call } of trials.values()) if (call?.step === 'running') call.cancel();
  trials.clear();
}
