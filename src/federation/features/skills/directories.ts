import { percentDecoded } from '../../../base/uri-tree.js';
import type { Call } from '../../../protocol/call.js';
import { excerpt, invalidParams } from '../../../protocol/errors.js';
import { asArray, asObject, type JsonObject } from '../../../protocol/json/json.js';
import { extensionOf } from '../../../protocol/handshake.js';
import { needsInput } from '../../../protocol/results.js';
import { Extension } from '../../../protocol/vocabulary.js';
import { requireFirstPage } from '../../catalog/pages.js';
import { filesOf, uriOf, withUris } from '../../names/skills.js';
import type { UriRoute } from '../../routing/by-uri.js';
import type { Registry } from '../../servers/registry.js';
import { askAbout, routeSkillUri } from './skills.js';

const DIRECTORY = 'inode/directory';

export async function readDirectory(registry: Registry, call: Call): Promise<JsonObject> {
  const route = await routeSkillUri(registry, call, 'folder');
  const { handshake, upstream } = route.connection;
  const unable = handshake && extensionOf(handshake, Extension.skills)?.directoryRead !== true;
  const result = await (unable ? fromManifests(route, call) : askAbout(route, call));
  if (needsInput(result)) return result;
  const children = asArray(result.resources)
    .map(asObject)
    .filter((child) => !!child);
  const allowed = (uri: string, { mimeType }: JsonObject): boolean =>
    upstream.access[mimeType === DIRECTORY ? 'folder' : 'resource'](call.client.caller, uri);
  return { ...result, resources: withUris(children, upstream.names.qualifyUri, allowed) };
}

/** Once one server has `directoryRead`, the proxy has promised it for the skills of all. */
async function fromManifests({ connection, uri }: UriRoute, call: Call): Promise<JsonObject> {
  const { catalog, upstream } = connection;
  requireFirstPage(call.params);
  call.route.upstream = upstream.name;
  const children = new Map<string, JsonObject>();
  const files = (await catalog.list('skills').current()).flatMap(({ source }) => filesOf(source));
  for (const file of files.filter((each) => uriOf(each).startsWith(`${uri}/`))) {
    const [segment = '', ...below] = uriOf(file)
      .slice(uri.length + 1)
      .split('/');
    const details = below.length > 0 ? { mimeType: DIRECTORY } : { size: file.size };
    if (segment) children.set(segment, { uri: `${uri}/${segment}`, name: percentDecoded(segment), ...details });
  }
  if (children.size > 0) return { resources: [...children.values()] };
  throw invalidParams(`${upstream.name}: ${excerpt(uri)} is not a directory in the manifest of a listed skill`);
}
