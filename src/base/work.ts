import { channel } from 'node:diagnostics_channel';

/**
 * Told when there is more to do than to show small saved lists. The launcher listens, and is bundled apart from the
 * rest, so this goes by name.
 */
export const work = channel('mcp-federate:work');
