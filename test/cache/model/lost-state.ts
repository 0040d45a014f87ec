import type { ModelClient, Reply } from '../../model/client.js';

const NOTICE = /earlier calls .* gone/;

interface Account {
  /** Why each process ended that had been sent one of the client's writes. */
  losses: string[];
  /** How many of them the client has been told of. */
  told: number;
}

interface Report {
  fault(what: string): void;
  told(cause: string, inFlight: boolean): void;
}

/** The promise that lost state is told: with the client's next tool call, once, and to nobody else. */
export class LostState {
  readonly #accounts = new Map<string, Account>();
  /** The calls of this step that had to be refused. */
  readonly #due = new Set<{ account: Account; told: number }>();

  constructor(private readonly report: Report) {}

  lose(client: ModelClient, server: string, cause: string) {
    this.#accountOf(client, server).losses.push(cause);
  }

  isUntold(client: ModelClient, server: string) {
    const { losses, told } = this.#accountOf(client, server);
    return losses.length > told;
  }

  /** Call it when a tool call is sent, and what it returns with the reply. */
  follow(client: ModelClient, server: string) {
    const account = this.#accountOf(client, server);
    const { told } = account;
    const due = this.isUntold(client, server);
    if (due) this.#due.add({ account, told });
    return ({ error, result }: Reply) => {
      if (!NOTICE.test(error?.message ?? (result.isError ? result.content[0].text : ''))) return;
      if (account.losses.length === told) return this.report.fault(`${client.id} was told without a new loss`);
      account.told = account.losses.length;
      this.report.told(account.losses.at(-1)!, !due);
    };
  }

  /** A refusal needs no answer from a server, so it comes within its step. */
  endStep() {
    for (const { account, told } of this.#due) {
      if (account.told === told) this.report.fault(`a tool call was not told of its loss by ${account.losses.at(-1)}`);
    }
    this.#due.clear();
  }

  #accountOf({ id }: ModelClient, server: string) {
    const key = `${id} ${server}`;
    if (!this.#accounts.has(key)) this.#accounts.set(key, { losses: [], told: 0 });
    return this.#accounts.get(key)!;
  }
}
