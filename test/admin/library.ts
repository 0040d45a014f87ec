import { setTimeout as sleep } from 'node:timers/promises';
import { puppet, textResource } from '../support/index.js';

export const SECRET = 'a-secret-of-the-config';
export const MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>';
const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==';
const SVG = `<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7" onload="top.ran=1"><script>top.ran=1</script></svg>`;

const CONTENTS: Record<string, object> = {
  'lib://order': { mimeType: 'application/json', text: '{"id":1234567890123456789,"tags":[],"note":"a, \\"b\\""}' },
  'lib://photo': { mimeType: 'image/png', blob: PNG },
  'lib://drawing': { mimeType: 'image/svg+xml', text: SVG },
  'lib://page': { mimeType: 'text/html', text: MARKUP },
  'lib://settings': { text: `token=${SECRET}` },
  'lib://hidden': { text: 'denied' },
};

/** An upstream with one resource of each kind that the explorer previews. */
export async function library() {
  const upstream = await puppet({
    handlers: {
      'resources/list': () => ({
        resources: Object.keys(CONTENTS).map((uri) => ({ uri, name: uri.slice(6), description: MARKUP })),
      }),
      'resources/templates/list': () => ({
        resourceTemplates: [{ uriTemplate: 'lib://books/{shelf}/{title}{?page}', name: 'book' }],
      }),
      'completion/complete': ({ argument, context }) => ({
        completion: { values: [`${argument.value}une on ${context.arguments.shelf}`] },
      }),
      'resources/read': async ({ uri }) => {
        if (uri === 'lib://missing') throw new Error(`No such thing for ${SECRET}`);
        if (uri === 'lib://slow') await sleep(350);
        return uri in CONTENTS ? { contents: [{ uri, ...CONTENTS[uri] }] } : textResource(uri, `Text of ${uri}`);
      },
    },
  });
  const entry = {
    ...upstream.entry,
    env: { API_TOKEN: SECRET },
    cache: [{ match: 'lib://books/*', ttl: '1h' }],
    deny: { resources: ['lib://hidden'] },
  };
  return { upstream, entry };
}

export const broken = {
  command: process.execPath,
  args: ['-e', 'console.error(process.env.WORDS, process.env.API_TOKEN); process.exit(3)'],
  env: { WORDS: MARKUP, API_TOKEN: SECRET },
};

export const ADMIN = 'the-token-of-an-admin-0123456789abcdef';
export const USER = 'the-token-of-a-plain-user-0123456789abcdef';
export const clients = { ops: { token: ADMIN, admin: true, servers: ['lib'] }, ci: { token: USER, servers: ['lib'] } };
