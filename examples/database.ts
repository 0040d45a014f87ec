// A database whose every query is slow. Usage: database.js [MILLISECONDS_PER_QUERY]
import { McpServer, ResourceTemplate } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { ErrorCode, McpError } from '@modelcontextprotocol/sdk/types.js';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';

interface Profile {
  id: string;
  name: string;
  bio: string;
}

const QUERY_MS = Number(process.argv[2] ?? 300);
const SCHEMA = 'CREATE TABLE users (\n  id TEXT PRIMARY KEY,\n  name TEXT NOT NULL,\n  bio TEXT NOT NULL\n);\n';

const profiles: Profile[] = ['1', '2', '42', '123'].map((id) => ({ id, name: `User ${id}`, bio: '' }));

async function findProfile(userId: string): Promise<Profile> {
  await sleep(QUERY_MS);
  const profile = profiles.find(({ id }) => id === userId);
  if (!profile) throw new McpError(ErrorCode.InvalidParams, `No user has the id ${userId}`);
  return profile;
}

const server = new McpServer(
  { name: 'example-database', version: '1.0.0' },
  { instructions: 'A database of user profiles. Read the schema first.' },
);

server.registerResource(
  'schema',
  'schema://main',
  { title: 'Schema', description: 'The tables, as SQL', mimeType: 'application/sql' },
  async (uri) => {
    await sleep(QUERY_MS);
    return { contents: [{ uri: uri.href, mimeType: 'application/sql', text: SCHEMA }] };
  },
);

server.registerResource(
  'profile',
  new ResourceTemplate('db://users/{userId}/profile', {
    list: undefined,
    complete: { userId: (typed) => profiles.map(({ id }) => id).filter((id) => id.startsWith(typed)) },
  }),
  { title: 'User profile', description: 'One row of the users table', mimeType: 'application/json' },
  async (uri, { userId }) => {
    const profile = await findProfile(String(userId));
    return { contents: [{ uri: uri.href, mimeType: 'application/json', text: JSON.stringify(profile) }] };
  },
);

server.registerTool(
  'update_profile',
  {
    title: 'Update a profile',
    description: "Changes a user's name or bio",
    inputSchema: { userId: z.string(), name: z.string().min(1).optional(), bio: z.string().optional() },
    annotations: { readOnlyHint: false, idempotentHint: true },
  },
  async ({ userId, ...changes }) => {
    const profile = Object.assign(await findProfile(userId), changes);
    return {
      content: [
        { type: 'text', text: JSON.stringify(profile) },
        { type: 'resource_link', uri: `db://users/${userId}/profile`, name: 'profile', mimeType: 'application/json' },
      ],
    };
  },
);

await server.connect(new StdioServerTransport());
