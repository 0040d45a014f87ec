export interface Message {
  id?: number;
  method?: string;
  params?: { uri?: string };
  result?: Result;
  error?: { code: number; message: string };
}

export interface Tool {
  name: string;
  description?: string;
  inputSchema?: { required?: string[] };
  execution?: { taskSupport?: string };
  _meta?: { ui?: { visibility?: string[] } };
  annotations?: { readOnlyHint?: boolean };
}

/** The fields that the benchmark looks at, whichever method they belong to. */
export interface Result {
  capabilities?: object;
  tools?: Tool[];
  isError?: boolean;
  contents?: { text?: string; blob?: string }[];
  content?: { text?: string }[];
  structuredContent?: object;
  messages?: { content: { text?: string } }[];
  completion?: { values: string[] };
  resources?: { uri: string }[];
  nextCursor?: string;
  _meta?: Record<string, { status?: string } | undefined>;
}

export type Headers = Record<string, string>;

export interface Wire {
  /** What goes before a message of so many bytes. */
  preamble(headers: Headers, bytes: number): string;
  /** Resolves with the reply's bytes, which the caller must use at once. A notification has no id. */
  send(request: string, id?: number): Promise<Buffer>;
  /** Hands on what the server pushes, in answer to `request` or else to the legacy session. */
  listen(onMessage: (message: Message) => void, request?: string): Promise<void>;
  close(): void;
}
