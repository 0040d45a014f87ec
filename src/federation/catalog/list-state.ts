// The life of one list on one connection.

export type ListState =
  | 'missing' // there is no copy, or another process has seen it outdated
  | 'saved' // the copy is from the store, another connection or an earlier run of the server
  | 'settling' // the server has just started and lists less than it did, so saved items stay for a while
  | 'live' // the copy is the running server's
  | 'outdated' // the server has announced a change that no fetch has caught up with
  | 'failed' // the last fetch failed, and any earlier copy stands
  | 'hanging'; // the last fetch timed out, so nobody waits for the next

/** The state after each event. Where there is a table, the states that it leaves out stay as they are. */
const TRANSITIONS = {
  restored: 'saved',
  ended: 'missing',
  fetched: 'live',
  fetchedShort: 'settling',
  refused: 'failed',
  timedOut: 'hanging',
  announced: { saved: 'outdated', settling: 'outdated', live: 'outdated', failed: 'outdated' },
  stopped: { settling: 'saved', live: 'saved', failed: 'saved', hanging: 'saved' },
} as const satisfies Record<string, ListState | Partial<Record<ListState, ListState>>>;

export type ListEvent = keyof typeof TRANSITIONS;

export function stateAfter(state: ListState, event: ListEvent): ListState {
  const next: ListState | Partial<Record<ListState, ListState>> = TRANSITIONS[event];
  return typeof next === 'string' ? next : (next[state] ?? state);
}
