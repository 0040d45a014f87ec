import { createHmac, timingSafeEqual } from 'node:crypto';
import type { Caller } from '../protocol/call.js';
import { asObject, asString, type JsonObject } from '../protocol/json.js';
import { relatedTask } from '../upstream/attribution.js';

const TAG_LENGTH = 22;
const EXPOSED = /^task\.([\w-]*)\.([\w-]{22})\.(.*)$/s;

/** A task id that names its upstream and is good for one caller only, so that no replica needs a table to route it. */
export class TaskIds {
  constructor(private readonly secret: () => string) {}

  expose(prefix: string, own: string, caller: Caller): string {
    return `task.${prefix}.${this.#tag(prefix, own, caller)}.${own}`;
  }

  open(exposed: string, caller: Caller): { prefix: string; own: string } | undefined {
    const [, prefix, tag, own] = EXPOSED.exec(exposed) ?? [];
    if (prefix === undefined || tag === undefined || own === undefined) return undefined;
    return timingSafeEqual(Buffer.from(tag), Buffer.from(this.#tag(prefix, own, caller))) ? { prefix, own } : undefined;
  }

  /** Rewrites, in place, the ids in a result or in the params of an upstream's message. */
  exposeIn(message: JsonObject, prefix: string, caller: Caller): JsonObject {
    for (const holder of [message, asObject(message.task), relatedTask(message)]) {
      const own = asString(holder?.taskId);
      if (holder && own !== undefined) holder.taskId = this.expose(prefix, own, caller);
    }
    return message;
  }

  #tag(prefix: string, own: string, { partition }: Caller): string {
    const signed = JSON.stringify([partition, prefix, own]);
    return createHmac('sha256', this.secret()).update(signed).digest('base64url').slice(0, TAG_LENGTH);
  }
}
