import { ResourceTemplate } from '@modelcontextprotocol/server';
import { PNG } from './content.mjs';

// A real lifetime, so that the proxy's cache takes part under its default settings.
const cacheHint = { ttlMs: 60_000, cacheScope: 'public' };

const CONTENTS_BY_NAME = {
  'static-text': { mimeType: 'text/plain', text: 'This is the content of the static text resource.' },
  'static-binary': { mimeType: 'image/png', blob: PNG },
  'watched-resource': { mimeType: 'text/plain', text: 'This never changes, so subscribers hear nothing.' },
};

export function registerResources(server) {
  for (const [name, content] of Object.entries(CONTENTS_BY_NAME)) {
    const uri = `test://${name}`;
    const metadata = { description: 'Fixed content', mimeType: content.mimeType, cacheHint };
    server.registerResource(name, uri, metadata, () => ({ contents: [{ uri, ...content }] }));
  }

  const mimeType = 'application/json';
  server.registerResource(
    'template',
    new ResourceTemplate('test://template/{id}/data', { list: undefined }),
    { description: 'Echoes its id', mimeType, cacheHint },
    (uri, { id }) => {
      const text = JSON.stringify({ id, templateTest: true, data: `Data for ID: ${String(id)}` });
      return { contents: [{ uri: uri.href, mimeType, text }] };
    },
  );

  for (const method of ['resources/subscribe', 'resources/unsubscribe']) {
    server.server.setRequestHandler(method, () => ({}));
  }
}
