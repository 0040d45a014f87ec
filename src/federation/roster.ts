import { isDeepStrictEqual } from 'node:util';
import type { Config, ServerConfig } from '../config/types.js';
import type { Caller, Client } from '../protocol/call.js';
import { UpstreamFailure } from '../upstream/failure.js';
import type { Branch } from './branch.js';
import { type Commons, Member } from './member.js';
import { Namespace } from './names.js';

/** The federation's members, in the order of the config. */
export class Roster {
  members: readonly Member[] = [];
  #byPrefix = new Map<string, Member>();
  readonly #leaving = new Map<Member, Promise<void>>();

  constructor(readonly commons: Commons) {}

  /** A member that the caller may not see does not exist for it. The empty prefix finds the unprefixed member. */
  find(prefix: string, caller: Caller): Member | undefined {
    const member = this.#byPrefix.get(prefix);
    return member?.access.visibleTo(caller) ? member : undefined;
  }

  visibleTo(caller: Caller): Member[] {
    return this.members.filter(({ access }) => access.visibleTo(caller));
  }

  /** A member with no connection to spare is left out, like one that is down. */
  branchesFor(client: Client): Branch[] {
    return this.visibleTo(client.caller).flatMap((member) => {
      try {
        return member.branchFor(client);
      } catch (error) {
        if (!(error instanceof UpstreamFailure)) throw error;
        this.commons.log.warn(error.message);
        return [];
      }
    });
  }

  /** Starts what is new, stops what is gone, and leaves alone what is unchanged. Returns who left and who came. */
  apply({ servers, toolNameLength }: Pick<Config, 'servers' | 'toolNameLength'>): { left: Member[]; came: Member[] } {
    const before = this.members;
    const unchanged = servers.map((server) =>
      before.find(
        (old) =>
          isDeepStrictEqual(old.server, server) && old.names.toolNameLength === toolNameLength && !old.loginChanged,
      ),
    );
    const left = before.filter((member) => !unchanged.includes(member));
    for (const member of left) {
      const gone = member.drain().finally(() => this.#leaving.delete(member));
      this.#leaving.set(member, gone);
    }
    for (const member of unchanged) member?.primary.upstream.supervisor.revive();
    this.members = servers.map((server, at) => unchanged[at] ?? this.#admit(server, toolNameLength));
    this.#byPrefix = new Map(this.members.map((member) => [member.names.prefix, member]));
    return { left, came: this.members.filter((member) => !before.includes(member)) };
  }

  async close(): Promise<void> {
    this.apply({ servers: [], toolNameLength: 0 });
    await Promise.all([...this.#leaving.keys()].map((member) => member.close()));
  }

  /** A server waits for its former self, which may hold a port or a lock, or be writing what the new one would cache. */
  #admit(server: ServerConfig, toolNameLength: number): Member {
    const former = [...this.#leaving].flatMap(([old, gone]) =>
      old.server.name === server.name || isDeepStrictEqual(old.server.endpoint, server.endpoint)
        ? [gone.then(() => old)]
        : [],
    );
    return new Member(server, new Namespace(server.prefix, toolNameLength), this.commons, former);
  }
}
