import { useEffect, useState } from 'preact/hooks';

/** Long enough that a word being typed makes one request. */
export const TYPING_MS = 120;

export interface Answer<T> {
  value?: T;
  error?: Error;
  /** While true, `value` or `error` belongs to the question before. */
  pending: boolean;
}

/** Asks again whenever `inputs` change, and withdraws the question before, so that answers cannot overtake. */
export function useAnswer<T>(ask: (signal: AbortSignal) => Promise<T>, inputs: unknown[], delayMs = 0): Answer<T> {
  const [answer, setAnswer] = useState<Answer<T>>({ pending: true });
  useEffect(() => {
    const asking = new AbortController();
    const settle = (outcome: Partial<Answer<T>>): void => {
      if (!asking.signal.aborted) setAnswer({ ...outcome, pending: false });
    };
    setAnswer((old) => ({ ...old, pending: true }));
    const timer = setTimeout(() => {
      ask(asking.signal).then(
        (value) => settle({ value }),
        (error: Error) => settle({ error }),
      );
    }, delayMs);
    return () => {
      clearTimeout(timer);
      asking.abort();
    };
  }, inputs);
  return answer;
}
