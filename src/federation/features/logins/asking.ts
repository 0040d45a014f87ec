// How a caller without a login is given a link, and asked for the code that the link ends in.
import { randomUUID } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import type { Call, Client } from '../../../protocol/call.js';
import { Code, excerpt, RpcError } from '../../../protocol/errors.js';
import { asObject, asString, type JsonObject } from '../../../protocol/json/json.js';
import { methodOf } from '../../../protocol/methods.js';
import type { CallerLogins } from '../../../upstream/oauth/callers/logins.js';
import { textBlock } from '../built-in/tool.js';

const [LINK_INPUT, CODE_INPUT] = ['mcp-federate-login-link', 'mcp-federate-login-code'];
const CODE_SCHEMA = { type: 'string', title: 'Code', description: 'From the page at the end of the login.' };

/** Where the issuer sends the browser back to. The link has the same origin, or its cookie would not come along. */
export function redirectUriOf({ endpoint }: CallerLogins, headers: IncomingHttpHeaders): string {
  const scheme = String(headers['x-forwarded-proto']).startsWith('https') ? 'https' : 'http';
  return endpoint.oauth?.redirectUri ?? `${scheme}://${headers.host}/login/callback`;
}

/** Is listed in place of the server's tools. */
export function loginTool({ name, tool }: CallerLogins): JsonObject {
  return {
    name: tool,
    description:
      `The server ${name} needs the user's own login, and its tools and resources are missing until then. ` +
      'Without a code, this gives a link for the user to open. The login ends on a page with a code: call this again with it.',
    inputSchema: { type: 'object', properties: { code: CODE_SCHEMA } },
  };
}

export async function callLoginTool(logins: CallerLogins, call: Call): Promise<JsonObject> {
  const code = asString(asObject(call.params.arguments)?.code);
  if (!code) return { content: [textBlock(howToLogIn(logins, await linkFor(logins, call)))] };
  if (await claim(logins, call, code)) return { content: [textBlock(`Logged in to ${logins.name}.`)] };
  return { content: [textBlock(wrongCode(logins).message)], isError: true };
}

/** Resolves to nothing once the caller is logged in, or else to a modern client's next question. */
export async function askToLogIn(logins: CallerLogins, call: Call): Promise<JsonObject | undefined> {
  const { client, method, params, arrival, cancellation } = call;
  const modes = elicitationModes(client);
  const inRounds = client.era === 'modern' && !!arrival && methodOf(method).mayAsk;
  const answers = asObject(params.inputResponses);
  const stored = await logins.stored();
  const awaited = await stored.links.awaitsCode(stored.slotOf(client.caller.id));
  const opened = asObject(answers?.[LINK_INPUT])?.action === 'accept';

  let entered = asObject(answers?.[CODE_INPUT]);
  if (!entered && modes.form && (awaited || opened)) {
    if (inRounds) return question(CODE_INPUT, codeForm(logins));
    if (client.session) entered = await call.ask('elicitation/create', codeForm(logins), cancellation);
  }
  if (entered?.action === 'accept') {
    if (await claim(logins, call, asString(asObject(entered.content)?.code) ?? '')) return undefined;
    throw wrongCode(logins);
  }

  const url = await linkFor(logins, call);
  const page = { mode: 'url', url, message: `Log in to ${logins.name} with your own account.` };
  const message = howToLogIn(logins, url);
  // A client that has just been through the link would go round in circles.
  if (modes.url && !awaited && !entered && !answers?.[LINK_INPUT]) {
    if (inRounds) return question(LINK_INPUT, page);
    const elicitations = [{ ...page, elicitationId: randomUUID() }];
    if (client.session) throw new RpcError(Code.urlElicitationRequired, message, { elicitations });
  }
  throw new RpcError(Code.internalError, message, { loginUrl: url });
}

/** The answers to the proxy's own questions are not for the server. */
export function withoutLoginAnswers(call: Call): Call {
  const answers = asObject(call.params.inputResponses);
  if (!answers?.[LINK_INPUT] && !answers?.[CODE_INPUT]) return call;
  return { ...call, params: { ...call.params, inputResponses: undefined } };
}

async function linkFor(logins: CallerLogins, { client: { caller, info }, arrival }: Call): Promise<string> {
  const request = typeof arrival?.via === 'object' ? arrival.via : undefined;
  if (!request) {
    throw new RpcError(Code.internalError, `${logins.name}: it needs your own login. Log in from an MCP client first`);
  }
  const stored = await logins.stored();
  const client = excerpt(asString(info?.name) ?? 'an unnamed client', 100);
  const ticket = await stored.links.issue(stored.slotOf(caller.id), { caller: caller.name, client });
  return new URL(`../login?ticket=${ticket}`, redirectUriOf(logins, request.headers)).href;
}

async function claim(logins: CallerLogins, { client: { caller } }: Call, code: string): Promise<boolean> {
  const stored = await logins.stored();
  const claimed = await stored.links.claim(stored.slotOf(caller.id), code);
  await logins.check(caller);
  return claimed;
}

/** A capability that names no mode means forms. */
function elicitationModes({ capabilities }: Client): Record<'form' | 'url', boolean> {
  const modes = asObject(capabilities.elicitation);
  return { form: !!modes && (!!modes.form || !modes.url), url: !!modes?.url };
}

function question(key: string, params: JsonObject): JsonObject {
  return { resultType: 'input_required', inputRequests: { [key]: { method: 'elicitation/create', params } } };
}

function codeForm({ name }: CallerLogins): JsonObject {
  return {
    message: `Enter the code that your browser shows once you have logged in to ${name}.`,
    requestedSchema: { type: 'object', properties: { code: CODE_SCHEMA }, required: ['code'] },
  };
}

function howToLogIn({ name, tool }: CallerLogins, url: string): string {
  return `${name}: it needs your own login. Open ${url} and log in. That ends on a page with a code: pass it to the tool ${tool}`;
}

function wrongCode({ name, tool }: CallerLogins): RpcError {
  const remedy = `Check it, or call the tool ${tool} without a code for a new link`;
  return new RpcError(
    Code.invalidParams,
    `${name}: that code is wrong, has expired, or is not for your link. ${remedy}`,
  );
}
