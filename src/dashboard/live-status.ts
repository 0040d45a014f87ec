import { useLayoutEffect, useState } from 'preact/hooks';
import type { Status } from '../admin/status.js';
import { api, token, Unauthorized } from './api.js';
import { type ChartPoint, sampleBetween } from './samples.js';

const POLL_MS = 1000;
const HISTORY_MS = 5 * 60_000;

interface Live {
  status?: Status;
  samples: ChartPoint[];
  /** Why the last poll failed. The status before it stays on show. */
  failure?: Error;
}

interface Controls {
  retry: () => void;
  /** Drops all that was fetched, and asks for a token until the proxy answers without one. */
  reset: () => void;
}

/** Polls while the tab is visible. It stops at a refusal, until `retry`. */
export function useLiveStatus(): Live & Controls {
  const [attempt, setAttempt] = useState(0);
  const [live, setLive] = useState<Live>({ samples: [] });
  // At once, so that the answer to a poll from before the sign-out is dropped.
  useLayoutEffect(() => {
    let timer: number | undefined;
    let over = false;
    const poll = async (): Promise<void> => {
      const outcome = document.hidden ? undefined : await api.status().catch((error: Error) => error);
      if (over) return;
      if (outcome instanceof Unauthorized) return setLive({ samples: [], failure: outcome });
      if (outcome) setLive((old) => (outcome instanceof Error ? failed(old, outcome) : advance(old, outcome)));
      timer = window.setTimeout(() => void poll(), POLL_MS);
    };
    void poll();
    return () => {
      over = true;
      clearTimeout(timer);
    };
  }, [attempt]);
  const retry = (): void => setAttempt(attempt + 1);
  const reset = (): void => {
    setLive({ samples: [], failure: new Unauthorized('') });
    retry();
  };
  return { ...live, retry, reset };
}

function failed(live: Live, failure: Error): Live {
  return live.failure instanceof Unauthorized && !token.get() ? live : { ...live, failure };
}

function advance({ status: before, samples }: Live, status: Status): Live {
  const now = Date.now();
  const sample = before && sampleBetween(before, status, now);
  return { status, samples: sample ? [...samples.filter(({ at }) => at > now - HISTORY_MS), sample] : [] };
}
