import { BuiltIn } from '../../../protocol/vocabulary.js';
import { type BuiltInTool, textBlock } from './tool.js';

/** Listed only while a server fails, and only where no other built-in tool can say so. */
export const failingServersTool: BuiltInTool = {
  definition: {
    name: BuiltIn.failingServers,
    description: 'Says which servers are failing now, and why.',
    inputSchema: { type: 'object', properties: {} },
    annotations: { readOnlyHint: true, openWorldHint: false },
  },
  async run(registry, { client }) {
    const connections = registry.connectionsFor(client);
    const details = connections.flatMap((connection) => connection.whyFailing(client.caller)?.message ?? []);

    return { content: [textBlock(details.join('\n\n') || 'No server is failing.')] };
  },
};
