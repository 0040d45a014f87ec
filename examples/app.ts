// An application's fixed resources, and one that differs on every read.
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';

const SETTINGS = { name: 'Example app', version: '1.4.0', features: { darkMode: true, export: false } };
const README = '# Example app\n\nIts settings are at `config://app` and its health at `status://health`.\n';
const LOGO_PNG =
  'iVBORw0KGgoAAAANSUhEUgAAABAAAAAQAQAAAAA3iMLMAAAALElEQVR42mNgYGBIYGAwYGCQYGDgYWBgY2BgZmCo/wdCzGAuD1jKAKyMgQEAa04EdepadYUAAAAASUVORK5CYII=';

const server = new McpServer(
  { name: 'example-app', version: '1.0.0' },
  { instructions: 'Settings, documentation and health of the example app.' },
);

server.registerResource(
  'config',
  'config://app',
  { title: 'Settings', description: 'How the app is configured', mimeType: 'application/json' },
  (uri) => ({ contents: [{ uri: uri.href, mimeType: 'application/json', text: JSON.stringify(SETTINGS, null, 2) }] }),
);

// The SDK looks a read up by `new URL(uri)`, which turns file://readme into file://readme/.
// Registered with that slash, the two file: resources read under either spelling; without it, under neither.
server.registerResource(
  'readme',
  'file://readme/',
  { title: 'Read me', description: 'What the app is', mimeType: 'text/markdown' },
  (uri) => ({ contents: [{ uri: uri.href, mimeType: 'text/markdown', text: README }] }),
);

server.registerResource(
  'logo',
  'file://logo.png/',
  { title: 'Logo', description: 'The logo, 16 by 16 pixels', mimeType: 'image/png' },
  (uri) => ({ contents: [{ uri: uri.href, mimeType: 'image/png', blob: LOGO_PNG }] }),
);

let checks = 0;
server.registerResource(
  'health',
  'status://health',
  { title: 'Health', description: 'Live status, different on every read', mimeType: 'application/json' },
  (uri) => {
    const health = { status: 'ok', checks: ++checks, checkedAt: new Date().toISOString() };
    return { contents: [{ uri: uri.href, mimeType: 'application/json', text: JSON.stringify(health) }] };
  },
);

await server.connect(new StdioServerTransport());
