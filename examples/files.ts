// The files of one project, except hidden ones. Usage: files.js [FOLDER]
import { McpServer, ResourceTemplate } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { ErrorCode, McpError, type ListResourcesResult } from '@modelcontextprotocol/sdk/types.js';
import { isUtf8 } from 'node:buffer';
import { readdir, readFile, realpath } from 'node:fs/promises';
import { extname, isAbsolute, join, relative, sep } from 'node:path';

const MIME_TYPES: Record<string, string> = {
  '.js': 'text/javascript',
  '.json': 'application/json',
  '.md': 'text/markdown',
  '.png': 'image/png',
  '.ts': 'text/typescript',
};

const root = await realpath(process.argv[2] ?? '.');

const isHidden = (name: string): boolean => name.startsWith('.');

async function readProjectFile(encodedPath: string): Promise<Buffer> {
  // Links are followed before the check, since one may point anywhere. A ".." counts as hidden.
  const file = await realpath(join(root, decodeURIComponent(encodedPath)));
  const inside = relative(root, file);
  if (isAbsolute(inside) || inside.split(sep).some(isHidden)) throw new Error('Outside the project');
  return readFile(file);
}

async function listTopLevel(): Promise<ListResourcesResult> {
  const entries = await readdir(root, { withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile() && !isHidden(entry.name));
  return { resources: files.map(({ name }) => ({ name, uri: `file:///${encodeURIComponent(name)}` })) };
}

const server = new McpServer(
  { name: 'example-files', version: '1.0.0' },
  { instructions: 'Files of the project. The top level is listed; read any other by its path.' },
);

server.registerResource(
  'file',
  // With a plain {path}, the variable would stop at the first slash.
  new ResourceTemplate('file:///{+path}', { list: listTopLevel }),
  { description: 'A file, by its path within the project' },
  async (uri, { path }) => {
    // One answer for every failure, so that it tells nothing about what lies outside.
    const bytes = await readProjectFile(String(path)).catch(() => {
      throw new McpError(ErrorCode.InvalidParams, `The project has no file ${uri.href}`, { uri: uri.href });
    });
    const body = isUtf8(bytes)
      ? { mimeType: 'text/plain', text: bytes.toString() }
      : { mimeType: 'application/octet-stream', blob: bytes.toString('base64') };
    return { contents: [{ uri: uri.href, ...body, mimeType: MIME_TYPES[extname(uri.pathname)] ?? body.mimeType }] };
  },
);

await server.connect(new StdioServerTransport());
