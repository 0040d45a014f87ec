/** The file that Node runs for `mcp-federate`. Unset in the library, whose host may not be Node. */
export const ownCommand: { script?: string } = {};
