/** What the `ask` tool of both servers asks, by its `kind` argument. */
export const QUESTIONS = {
  form: {
    method: 'elicitation/create',
    params: { message: 'Name?', requestedSchema: { type: 'object', properties: { name: { type: 'string' } } } },
  },
  url: { method: 'elicitation/create', params: { mode: 'url', message: 'Sign in', url: 'https://a.example/login' } },
  sampling: {
    method: 'sampling/createMessage',
    params: { messages: [{ role: 'user', content: { type: 'text', text: 'Hello' } }], maxTokens: 5 },
  },
  roots: { method: 'roots/list', params: {} },
};

export const says = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }] });
