// Resource URIs inside an upstream's answers. Text, blobs and structured content are never touched.
import type { Call, Caller } from '../protocol/call.js';
import { RpcError } from '../protocol/errors.js';
import { asArray, asObject, asString, type Json, type JsonObject } from '../protocol/json.js';
import { qualifyAppPages } from './apps.js';
import type { Branch } from './branch.js';

const WEB_LINK = /^https?:/i;
const WITHHELD: JsonObject = { type: 'text', text: '[A resource was left out: the access rules do not allow it.]' };

interface Link {
  /** The object whose `uri` it is. */
  holder: JsonObject;
  uri: string;
  withhold: () => void;
}

/** Qualifies, in place, the links and embedded resources of a tool or prompt result, and withholds those denied. */
export function presentResult(result: JsonObject, branch: Branch, caller: Caller): JsonObject | Promise<JsonObject> {
  const { member, catalog } = branch;
  qualifyAppPages(result, member.names.qualifyUri);
  const links = linksIn(result);
  if (links.length === 0) return result;
  const present = (): JsonObject => {
    for (const { holder, uri, withhold } of links) {
      if (WEB_LINK.test(uri) && !catalog.claims(uri)) {
        // A link to the web is not ours to rule on, but contents that came with it are.
        if (holder.type !== 'resource_link' && !member.access.resource(caller, uri)) withhold();
      } else if (member.access.resource(caller, uri)) holder.uri = member.names.qualifyUri(uri);
      else withhold();
    }
    return result;
  };
  const settling = links.some(({ uri }) => WEB_LINK.test(uri)) && catalog.claimsSettled();
  return settling ? settling.then(present) : present();
}

function linksIn({ content, messages }: JsonObject): Link[] {
  const links: Link[] = [];
  const visit = (value: Json | undefined, withhold: () => void): void => {
    const block = asObject(value);
    const holder =
      block?.type === 'resource' ? asObject(block.resource) : block?.type === 'resource_link' ? block : undefined;
    const uri = asString(holder?.uri);
    if (holder && uri !== undefined) links.push({ holder, uri, withhold });
  };
  asArray(content).forEach((block, at, blocks) => visit(block, () => (blocks[at] = WITHHELD)));
  for (const value of asArray(messages)) {
    const message = asObject(value);
    if (message) visit(message.content, () => (message.content = WITHHELD));
  }
  return links;
}

export function presentError<T>(error: T, { member }: Branch): T | RpcError {
  const uri = uriIn(error);
  if (!(error instanceof RpcError) || uri === undefined) return error;
  return new RpcError(error.code, error.message, { ...asObject(error.data), uri: member.names.qualifyUri(uri) });
}

function uriIn(error: unknown): string | undefined {
  return error instanceof RpcError ? asString(asObject(error.data)?.uri) : undefined;
}

/** Sends a call on to its upstream, and presents what comes back. */
export async function relay(
  branch: Branch,
  params: JsonObject,
  call: Call,
  headers?: Record<string, string>,
): Promise<JsonObject> {
  call.route.upstream = branch.member.server.name;
  try {
    return await presentResult(
      await branch.upstream.request(call.method, params, call, headers),
      branch,
      call.client.caller,
    );
  } catch (error) {
    const uri = uriIn(error) ?? '';
    throw WEB_LINK.test(uri) && !branch.catalog.claims(uri) ? error : presentError(error, branch);
  }
}
