import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { UpstreamStatus } from '../../admin/status.js';
import { api } from '../api.js';
import { dropRepeat } from '../buttons.js';
import { clock, plural } from '../format.js';

interface Outcome {
  text: string;
  /** Unset if the proxy did not take the request. */
  started?: boolean;
}

/** Asks first where the restart would cost a client something. */
export function Restart({ upstream, began }: { upstream: UpstreamStatus; began: () => void }): VNode {
  const { name, state, health, active, holders } = upstream;
  const [step, setStep] = useState<'asking' | 'running'>();
  const [outcome, setOutcome] = useState<Outcome>();
  const holding = holders.filter(({ holdsState }) => holdsState).length;
  const costs = [
    active > 0 && plural(active, 'running request'),
    holding > 0 && `the state of ${plural(holding, 'connection')}`,
  ].filter(Boolean);
  const clicked = (click: MouseEvent): void => {
    if (dropRepeat(click) || step === 'running') return;
    if (!step && costs.length > 0) return setStep('asking');
    began();
    setStep('running');
    const at = clock(Date.now());
    void api
      .restart(name)
      .then(
        ({ health: after }): Outcome => {
          const started = after !== 'failing';
          return { started, text: `Restarted at ${at}. It ${started ? 'has started' : 'did not start'}.` };
        },
        ({ message }: Error): Outcome => ({ text: `The restart at ${at} failed: ${message}` }),
      )
      .then((result) => {
        setOutcome(result);
        setStep(undefined);
      });
  };
  const stillTrue = outcome?.started
    ? state === 'up' && health !== 'failing'
    : outcome?.started === undefined || health === 'failing';
  const report = step === 'running' ? 'Starting…' : stillTrue && outcome?.text;
  return (
    <div class="row restart">
      <button class="small" aria-disabled={step === 'running'} onClick={clicked}>
        {step === 'asking' ? 'Restart anyway' : state === 'idle' ? 'Start' : 'Restart'}
      </button>
      {step === 'asking' && (
        <button class="small" onClick={() => setStep(undefined)}>
          Cancel
        </button>
      )}
      <span class="quiet" role="status">
        {step === 'asking' ? costs.length > 0 && `This ends ${costs.join(' and ')}.` : report}
      </span>
    </div>
  );
}
