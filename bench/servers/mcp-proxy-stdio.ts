// mcp-proxy serves stdio clients only through its library.
import { ServerType, startStdioServer } from 'mcp-proxy';

await startStdioServer({ serverType: ServerType.HTTPStream, url: process.argv[2]! });
