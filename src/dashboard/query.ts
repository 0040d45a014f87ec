import { useEffect, useState } from 'preact/hooks';

/** Long enough that a word being typed makes one request. */
export const TYPING_MS = 120;
const RETRY_MS = 2000;

interface QueryOptions {
  delayMs?: number;
  /** Asks again until it works. Only for what has no effect on a server. */
  retry?: boolean;
}

interface QueryState<T> {
  value?: T;
  error?: Error;
  /** While true, `value` or `error` belongs to the previous request. */
  pending: boolean;
}

/** Fetches again whenever `inputs` change, and aborts the previous request, so that responses cannot overtake. */
export function useQuery<T>(
  ask: (signal: AbortSignal) => Promise<T>,
  inputs: unknown[],
  { delayMs = 0, retry }: QueryOptions = {},
): QueryState<T> {
  const [answer, setAnswer] = useState<{ value?: T; error?: Error; to?: unknown[] }>({});
  useEffect(() => {
    const asking = new AbortController();
    const settle = (outcome: Partial<QueryState<T>>): void => {
      if (!asking.signal.aborted) setAnswer({ ...outcome, to: inputs });
    };
    const attempt = (): void => {
      ask(asking.signal).then(
        (value) => settle({ value }),
        (error: Error) => {
          settle({ error });
          if (retry && !asking.signal.aborted) timer = setTimeout(attempt, RETRY_MS);
        },
      );
    };
    let timer = setTimeout(attempt, delayMs);
    return () => {
      clearTimeout(timer);
      asking.abort();
    };
  }, inputs);
  // Decided while rendering: an effect would come a frame late, and that frame shows an answer under another's name.
  return { ...answer, pending: !answer.to?.every((input, at) => input === inputs[at]) };
}
