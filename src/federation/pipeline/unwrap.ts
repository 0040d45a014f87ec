import type { Config } from '../../config/types.js';
import type { Call, CallHandler, CallMiddleware, Wrapper } from '../../protocol/call.js';
import { Code, RpcError } from '../../protocol/errors.js';
import { UpstreamFailure } from '../../protocol/failure.js';
import { asArray, type JsonObject, stringify } from '../../protocol/json/json.js';
import { EncodedResult, type Result } from '../../protocol/results.js';
import { BuiltIn } from '../../protocol/vocabulary.js';
import { toolSearchFor } from '../access/profiles.js';
import { nearNames } from '../features/built-in/near-names.js';
import { textBlock } from '../features/built-in/tool.js';
import { callAnyTool, callReadOnlyTool, wrappedParams } from '../features/built-in/wrappers.js';
import { mayBeWrong } from '../features/built-in/wrong-arguments.js';
import type { Registry } from '../servers/registry.js';

/** Turns a call of `call_tool` or `call_read_only_tool` into the one that it names, before any other step sees it. */
export function unwrap(config: () => Config, registry: Registry): CallMiddleware {
  const [anyTool, readOnlyTool] = [callAnyTool.definition.name, callReadOnlyTool.definition.name];
  return (next) => (call) => {
    const { method, params, client } = call;
    if (method !== 'tools/call' || (params.name !== anyTool && params.name !== readOnlyTool)) return next(call);
    const inner = toolSearchFor(config(), client.caller) && wrappedParams(params.arguments, config().limits.nesting);
    if (!inner) return next(call);
    const wrapper: Wrapper = { readOnly: params.name === readOnlyTool };
    // The client has mirrored the wrapper's parameters into headers, which says nothing about the tool's.
    return explainFailure(next, registry, { ...call, params: { ...params, ...inner }, headers: undefined, wrapper });
  };
}

/** The model has seen a signature at most. It gets the schema if the arguments may be at fault, and else the right name. */
async function explainFailure(
  next: CallHandler,
  registry: Registry,
  call: Call & { wrapper: Wrapper },
): Promise<Result> {
  const { wrapper, params, client } = call;
  const help = async (certain: boolean): Promise<JsonObject[]> => {
    const { tool } = wrapper;
    if (!tool) return [(await nearNames(registry, client, params.name as string)) ?? []].flat().map(textBlock);
    const wrong = certain || (await mayBeWrong(tool, params.arguments));
    return wrong ? [textBlock(`Its inputSchema: ${stringify(tool.inputSchema ?? {})}`)] : [];
  };
  let result: Result;
  try {
    result = await next(call);
  } catch (error) {
    // A request for a task can only be answered with one, or with an error.
    if (!(error instanceof RpcError) || params.task !== undefined) throw error;
    const refused = error.code === Code.invalidParams || (error.code === Code.methodNotFound && !wrapper.tool);
    // Many servers report any exception as an internal error, also one from checking the arguments.
    const mayBeOurs = error.code === Code.internalError && !(error instanceof UpstreamFailure && !wrapper.tool);
    const blocks = refused || mayBeOurs ? await help(refused) : [];
    if (!refused && blocks.length === 0) throw error;
    return { content: [textBlock(error.message), ...blocks], isError: true };
  }
  // `read_resource` has its own words for a failure.
  if (result instanceof EncodedResult || result.isError !== true || isBuiltIn(params.name)) return result;
  const blocks = await help(false);
  return blocks.length > 0 ? { ...result, content: [...asArray(result.content), ...blocks] } : result;
}

const isBuiltIn = (name: unknown): boolean => Object.values<unknown>(BuiltIn).includes(name);
