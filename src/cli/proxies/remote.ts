import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import type { Restarted } from '../../admin/restart.js';
import type { Status } from '../../admin/status.js';
import type { Notify } from '../../protocol/call.js';
import { Code, excerpt, messageOf, RpcError } from '../../protocol/errors.js';
import { asArray, asNumber, asObject, asString, type JsonObject, parse, stringify } from '../../protocol/json/json.js';
import { metaWithout } from '../../protocol/meta.js';
import { targetOf } from '../../protocol/methods.js';
import { encodeHeaderValue, mirrorArguments, mirroredParameters } from '../../protocol/mirrored-headers.js';
import { Meta, MODERN, PRODUCT } from '../../protocol/vocabulary.js';
import { UsageError } from '../usage-error.js';
import type { Proxy } from './proxy.js';
import { RESTART_SECONDS } from './running.js';

const ADMIN_TIMEOUT_MS = 30_000;
const ENVELOPE = {
  [Meta.protocolVersion]: MODERN,
  [Meta.clientCapabilities]: {},
  [Meta.clientInfo]: { name: `${PRODUCT.name}-cli`, version: PRODUCT.version },
};

/** A running proxy, spoken to in the modern era: that takes one HTTP request, and no SDK to load. */
export class RemoteProxy implements Proxy {
  readonly warnings = [];
  /** Where `/mcp` and `/api` are, ending in a slash. */
  readonly #base: string;
  /** `mcp`, or `mcp/NAME` for a profile. */
  readonly #endpoint: string;

  constructor(
    address: string,
    private readonly token: string | undefined,
  ) {
    const url = URL.parse(address.includes('://') ? address : `http://${address}`);
    if (!url || !/^https?:$/.test(url.protocol)) throw new UsageError('--url must be like http://127.0.0.1:3000');
    if (url.username || url.password) throw new UsageError('--url takes no credentials. Set MCP_FEDERATE_TOKEN');
    const [, base, endpoint = 'mcp'] = /^(.*?)(?:\/(mcp(?:\/(?!mcp\/*$)[\w-]+)?))?\/*$/.exec(url.pathname) ?? [];
    this.#base = `${url.origin}${base}/`;
    this.#endpoint = endpoint;
  }

  async request(method: string, params: JsonObject, notify?: Notify): Promise<JsonObject> {
    try {
      return await this.#post(method, params, notify);
    } catch (error) {
      // Few tools want arguments repeated in headers, so the list is fetched only after a refusal. Nothing has run yet.
      if (method !== 'tools/call' || !(error instanceof RpcError) || error.code !== Code.headerMismatch) throw error;
      const tools = asArray((await this.#post('tools/list', {})).tools).map(asObject);
      const mirrored = mirroredParameters(tools.find((tool) => tool?.name === params.name)?.inputSchema);
      return this.#post(method, params, notify, mirrorArguments(mirrored, params.arguments, undefined));
    }
  }

  async status(): Promise<Status> {
    return (await this.#admin('api/status', 'upstreams')) as unknown as Status;
  }

  async globWarnings(): Promise<string[]> {
    const response = await this.#send('api/globs', undefined, {}, AbortSignal.timeout(ADMIN_TIMEOUT_MS));
    const answer = await this.#receive(response);
    // A proxy of an earlier release does not have the path.
    if (response.statusCode !== 200 && response.statusCode !== 404) throw this.#failure(response, answer);
    return asArray(answer?.warnings).flatMap((warning) => asString(warning) ?? []);
  }

  /** Resolves to the number of entries purged. */
  async purge(glob: string): Promise<number> {
    return Number((await this.#admin('api/purge', 'purged', { glob })).purged);
  }

  async restart(server: string): Promise<Restarted> {
    return (await this.#admin('api/restart', 'state', { server }, RESTART_SECONDS * 1000)) as unknown as Restarted;
  }

  async #admin(path: string, expected: string, body?: JsonObject, ms = ADMIN_TIMEOUT_MS): Promise<JsonObject> {
    const response = await this.#send(path, body, {}, AbortSignal.timeout(ms));
    const answer = await this.#receive(response);
    if (answer?.[expected] === undefined) throw this.#failure(response, answer);
    return answer;
  }

  async #post(
    method: string,
    params: JsonObject,
    notify?: Notify,
    mirrored?: OutgoingHttpHeaders,
  ): Promise<JsonObject> {
    const target = targetOf(method, params);
    const response = await this.#send(
      this.#endpoint,
      { jsonrpc: '2.0', id: 1, method, params: { ...params, _meta: { ...asObject(params._meta), ...ENVELOPE } } },
      {
        ...mirrored,
        'mcp-protocol-version': MODERN,
        'mcp-method': method,
        ...(target !== undefined && { 'mcp-name': encodeHeaderValue(target) }),
      },
    );
    const answer = await this.#receive(response, notify);
    const result = asObject(answer?.result);
    if (!result) throw this.#failure(response, answer);
    return { ...result, _meta: metaWithout(result, Meta.serverInfo) };
  }

  async #send(
    path: string,
    body: JsonObject | undefined,
    own: OutgoingHttpHeaders,
    signal?: AbortSignal,
  ): Promise<IncomingMessage> {
    const { request } = await (this.#base.startsWith('https:') ? import('node:https') : import('node:http'));
    const headers = {
      ...own,
      accept: 'application/json, text/event-stream',
      ...(body && { 'content-type': 'application/json' }),
      ...(this.token && { authorization: `Bearer ${this.token.trim()}` }),
    };
    return new Promise((resolve, reject) => {
      request(this.#base + path, { method: body ? 'POST' : 'GET', headers, signal, agent: false }, resolve)
        .on('error', (error) => reject(this.#unreachable(error)))
        .end(body && stringify(body));
    });
  }

  /** The JSON of a response, or the last message of its event stream. */
  async #receive(response: IncomingMessage, notify?: Notify): Promise<JsonObject | undefined> {
    const type = response.headers['content-type'] ?? '';
    try {
      if (type.startsWith('application/json')) return asObject(parse(await readText(response)));
      if (!type.startsWith('text/event-stream')) return undefined;
      let answer: JsonObject | undefined;
      const events = (await import('eventsource-parser')).createParser({
        onEvent: ({ data }) => {
          const message = asObject(parse(data));
          if (typeof message?.method === 'string') notify?.(message.method, asObject(message.params) ?? {});
          else answer = message;
        },
      });
      for await (const chunk of response.setEncoding('utf8')) events.feed(chunk as string);
      return answer;
    } catch (error) {
      throw new Error(`The answer from ${this.#base} could not be read (${messageOf(error)})`, { cause: error });
    } finally {
      response.destroy();
    }
  }

  #unreachable(error: unknown): Error {
    const cause = messageOf(error).trim();
    return new Error(
      `No answer from ${this.#base} (${cause}). Check --url, and that "${PRODUCT.name} serve --port" runs`,
    );
  }

  #failure({ statusCode, headers }: IncomingMessage, answer: JsonObject | undefined): Error {
    if (statusCode === 401) {
      const problem = this.token ? 'did not accept the token' : 'needs a token';
      return new Error(`${this.#base} ${problem}. Set MCP_FEDERATE_TOKEN, or pass --token`);
    }
    const error = asObject(answer?.error);
    const message = asString(error?.message);
    if (message !== undefined) return new RpcError(asNumber(error?.code) ?? Code.internalError, message, error?.data);
    const detail =
      asString(answer?.error_description) ??
      asString(answer?.error) ??
      (headers.location ? `it redirects to ${headers.location}` : `it does not look like ${PRODUCT.name}`);
    return new Error(`${this.#base} answered with HTTP ${statusCode}: ${excerpt(detail)}`);
  }
}
