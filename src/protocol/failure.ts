import { Code, RpcError } from './errors.js';

/** How long a call that was cancelled or timed out may still be running upstream. */
export const ABANDONED_CALL_MS = 60_000;

export type FailureKind =
  | 'unavailable' // the request did not reach the upstream
  | 'expired' // the upstream rejected it unread, having forgotten the session
  | 'misplaced' // it was not sent, since its client belongs on another channel
  | 'state-lost' // it was not sent, since what its client had set up in the server is gone
  | 'lost' // the connection ended while it ran
  | 'timeout'
  | 'overloaded' // our own queue is full, or a rate limit is reached
  | 'bad-answer' // too large, too deep or malformed
  | 'http' // an HTTP error whose status matters, or is all that there is
  | 'unauthorized';

export interface FailureOptions {
  /** What to do about it, as the message's last sentence. Empty if the problem's own text says so. */
  remedy?: string;
  /** Stands for a problem that quotes the server or a library, where such text must not go. */
  summary?: string;
  /** The HTTP status, if the failure is one. */
  status?: number;
  /** The JSON-RPC code with which the server turned the proxy's request away. */
  refusal?: number;
  /** Its `Retry-After`, in milliseconds. */
  retryAfter?: number;
  /** A JSON-RPC error that came with that status. The failure takes over its code, message and data. */
  answer?: RpcError;
  /** The error's `data`, for the client. */
  data?: RpcError['data'];
}

/** An upstream gave no answer, as opposed to answering with an error. */
export class UpstreamFailure extends RpcError {
  /** The problem and its remedy: the message without the upstream's name. */
  readonly detail: string;
  readonly remedy: string | undefined;
  readonly summary: string;
  readonly status: number | undefined;
  readonly refusal: number | undefined;
  readonly retryAfter: number | undefined;
  readonly at = Date.now();

  constructor(
    readonly kind: FailureKind,
    private readonly upstream: string,
    private readonly problem: string,
    { remedy, summary = problem, status, refusal, retryAfter, answer, data }: FailureOptions = {},
  ) {
    const detail = remedy ? `${problem}. ${remedy}` : problem;
    super(answer?.code ?? Code.internalError, answer?.message ?? `${upstream}: ${detail}`, answer?.data ?? data);
    this.detail = detail;
    this.remedy = remedy;
    this.summary = summary;
    this.status = status;
    this.refusal = refusal;
    this.retryAfter = retryAfter;
  }

  /** A copy to fail another request with. It leaves out the HTTP status, which was not that request's. */
  withKind(kind: FailureKind): UpstreamFailure {
    const { remedy, summary, retryAfter } = this;
    return new UpstreamFailure(kind, this.upstream, this.problem, { remedy, summary, retryAfter });
  }

  /** A copy whose message ends with `notice`. */
  withNotice(notice: string): UpstreamFailure {
    const { kind, upstream, detail, summary, status, retryAfter } = this;
    return new UpstreamFailure(kind, upstream, detail, { remedy: notice, summary, status, retryAfter });
  }

  /** Whether the upstream may have started on the request, and may be working on it still. */
  get mayBeRunning(): boolean {
    if (this.kind === 'http') return (this.status ?? 500) >= 500;
    return this.kind === 'lost' || this.kind === 'timeout' || this.kind === 'bad-answer';
  }
}
