import type { IncomingMessage, ServerResponse } from 'node:http';
import { readBody } from '../downstream/http/body.js';
import { cancelOnHangUp } from '../downstream/http/response.js';
import type { Dispatcher } from '../federation/pipeline/dispatcher.js';
import type { Call } from '../protocol/call.js';
import type { Caller } from '../protocol/caller.js';
import { excerpt, messageOf, RpcError } from '../protocol/errors.js';
import { UpstreamFailure } from '../protocol/failure.js';
import { isObject, type JsonObject, parse, stringify } from '../protocol/json/json.js';
import type { Log } from '../telemetry/log.js';
import { type Asker, dashboardCall } from './asker.js';
import { complete, read, search } from './explorer.js';
import { keepersIn, revokeLogins } from './logins/listing.js';
import { purge, purgeWithStore } from './purge.js';
import { sendData, sendLine, sendProblem } from './respond.js';
import { restart } from './restart.js';
import { callTool, describeTool, searchTools } from './tools.js';

/** `fields` are the keys that the body may have, each a string, with the default of those that are optional. */
interface Action<Field extends string = string> {
  fields: Record<Field, string | undefined>;
  run(asker: Asker, input: Record<Field, string>): Promise<object>;
}

/** The answer of an action that failed. */
export interface Problem {
  error: string;
  /** The JSON-RPC error's `data`, as JSON. */
  data?: string;
  /** Set if the server got the request and gave no answer. */
  mayHaveRun?: true;
}

const action = <Field extends string>(definition: Action<Field>): Action => definition;

const SEARCH = { query: '', server: '', page: '1' };

export const ACTIONS: Record<string, Action> = {
  purge: action({
    fields: { glob: '*' },
    run: async ({ dispatcher }, { glob }) => ({ purged: await purge(dispatcher, glob) }),
  }),
  'purge-with-store': action({
    fields: { glob: undefined },
    run: async ({ dispatcher }, { glob }) => ({ purged: await purgeWithStore(dispatcher, glob) }),
  }),
  restart: action({ fields: { server: undefined }, run: (asker, { server }) => restart(asker, server) }),
  logout: action({
    fields: { server: undefined, caller: undefined },
    run: async ({ dispatcher }, { server, caller }) => ({
      revoked: await revokeLogins(keepersIn(dispatcher), server, caller),
    }),
  }),
  search: action({ fields: SEARCH, run: search }),
  read: action({ fields: { uri: undefined }, run: (asker, { uri }) => read(asker, uri) }),
  complete: action({ fields: { template: undefined, name: undefined, values: '' }, run: complete }),
  tools: action({ fields: SEARCH, run: searchTools }),
  tool: action({ fields: { name: undefined }, run: (asker, { name }) => describeTool(asker, name) }),
  call: action({
    fields: { name: undefined, json: '{}' },
    run: (asker, { name, json }) => callTool(asker, name, json),
  }),
};

export async function act(
  asked: Action,
  dispatcher: Dispatcher,
  caller: Caller,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  // No form can send this type, and another site's script only after a preflight.
  if (request.headers['content-type']?.split(';', 1)[0]?.trim().toLowerCase() !== 'application/json') {
    return sendProblem(response, 415, 'Content-Type must be application/json');
  }
  const { limits, log } = dispatcher;
  const body = await new Promise<Buffer>((done) => readBody(request, response, limits.requestBody, done));
  let input: Record<string, string>;
  try {
    input = validate(parse(body, limits.nesting), asked.fields);
  } catch (error) {
    return sendProblem(response, 400, log.redact(`The body is not valid: ${messageOf(error)}`));
  }
  const callFor = (method: string, params: JsonObject): Call => {
    const call = dashboardCall(method, params, dispatcher.profiles.narrow(caller));
    cancelOnHangUp(response, call.cancellation);
    return call;
  };
  const report = (progress: object): void => {
    if (!response.writableEnded && !response.writableNeedDrain) sendLine(response, { progress });
  };
  const finish = (status: number, answer: object): unknown =>
    response.headersSent ? sendLine(response, answer).end() : sendData(response, status, answer);
  try {
    finish(200, await asked.run({ dispatcher, caller, callFor, report }, input));
  } catch (error) {
    finish(422, problemOf(error, log));
  }
}

function problemOf(error: unknown, log: Log): Problem {
  const data = error instanceof RpcError ? error.data : undefined;
  return {
    error: log.redact(messageOf(error)),
    data: data === undefined ? undefined : log.redact(stringify(data)),
    mayHaveRun: (error instanceof UpstreamFailure && error.mayBeRunning) || undefined,
  };
}

/** A misspelt key is refused: a purge that overlooked `glob` would end every entry. */
function validate(body: unknown, fields: Action['fields']): Record<string, string> {
  if (!isObject(body)) throw new Error('it must be a JSON object');
  const stray = Object.keys(body).find((key) => !Object.hasOwn(fields, key));
  if (stray !== undefined) throw new Error(`"${excerpt(stray)}" is not one of: ${Object.keys(fields).join(', ')}`);
  const input = { ...fields, ...body };
  for (const key in input) if (typeof input[key] !== 'string') throw new Error(`"${key}" must be a string`);
  return input as Record<string, string>;
}
