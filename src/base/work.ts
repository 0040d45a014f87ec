// Tells when a proxy first has more to do than to show small saved lists.
import { channel } from 'node:diagnostics_channel';

/** The launcher listens too, and is bundled apart from the rest, so this goes by name. */
export const work = channel('mcp-federate:work');

export function onFirstWork(listener: () => void): void {
  work.subscribe(function once() {
    work.unsubscribe(once);
    listener();
  });
}
