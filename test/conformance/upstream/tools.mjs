import { fromJsonSchema } from '@modelcontextprotocol/server';
import { setTimeout as sleep } from 'node:timers/promises';
import { embedded, image, says, text, WAV } from './content.mjs';

const STEP_MS = 50;
const string = { type: 'string' };

const CONTACT_SCHEMA = {
  $schema: 'https://json-schema.org/draft/2020-12/schema',
  type: 'object',
  $defs: { address: { $anchor: 'addressDef', type: 'object', properties: { street: string, city: string } } },
  properties: {
    name: string,
    address: { $ref: '#/$defs/address' },
    contactMethod: { ...string, enum: ['phone', 'email'] },
    phone: string,
    email: string,
  },
  allOf: [{ anyOf: [{ required: ['phone'] }, { required: ['email'] }] }],
  if: { properties: { contactMethod: { const: 'phone' } }, required: ['contactMethod'] },
  then: { required: ['phone'] },
  else: { required: ['email'] },
  additionalProperties: false,
};

const CONTENT_BY_TOOL = {
  test_simple_text: [text('This is a simple text response for testing.')],
  test_image_content: [image],
  test_audio_content: [{ type: 'audio', mimeType: 'audio/wav', data: WAV }],
  test_embedded_resource: [embedded('test://embedded-resource', 'This is an embedded resource content.')],
  test_multiple_content_types: [
    text('Multiple content types test:'),
    image,
    embedded('test://mixed-content-resource', JSON.stringify({ test: 'data', value: 123 }), 'application/json'),
  ],
  test_reconnection: [text('Answered without a break in the stream.')],
};

async function logSteps({ mcpReq }) {
  for (const step of ['Tool execution started', 'Tool processing data', 'Tool execution completed']) {
    await mcpReq.log('info', step);
    await sleep(STEP_MS);
  }
  return says('Logged three messages.');
}

async function reportProgress({ mcpReq }) {
  const progressToken = mcpReq._meta?.progressToken;
  for (const progress of [0, 50, 100]) {
    if (progressToken !== undefined) {
      await mcpReq.notify({ method: 'notifications/progress', params: { progressToken, progress, total: 100 } });
    }
    await sleep(STEP_MS);
  }
  return says('Reported three steps.');
}

/** Tools that need nothing from the client. */
export function registerPlainTools(server) {
  for (const [name, content] of Object.entries(CONTENT_BY_TOOL)) {
    server.registerTool(name, { description: 'Returns fixed content' }, () => ({ content }));
  }
  server.registerTool('test_error_handling', { description: 'Always fails' }, () => {
    throw new Error('This tool intentionally returns an error for testing');
  });
  for (const name of ['test_tool_with_logging', 'test_logging_tool']) {
    server.registerTool(name, { description: 'Logs as it works' }, logSteps);
  }
  server.registerTool('test_tool_with_progress', { description: 'Reports progress as it works' }, reportProgress);

  const registerEcho = (name, description, schema) =>
    server.registerTool(name, { description, inputSchema: fromJsonSchema(schema) }, (args) =>
      says(JSON.stringify(args)),
    );
  registerEcho('json_schema_2020_12_tool', 'Tool with JSON Schema 2020-12 features', CONTACT_SCHEMA);
  registerEcho('test_header_parameter', 'Has an argument that travels in a header too', {
    type: 'object',
    properties: { region: { ...string, 'x-mcp-header': 'Region' } },
    required: ['region'],
  });
}
