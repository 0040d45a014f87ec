import * as z from 'zod';
import { configSchema, serverSchema } from './schema.js';

/** The contents of `config/schema.json`, which editors use to complete and check a config. */
export function jsonSchema(): string {
  const mcpServers = z.record(z.string(), serverSchema.omit({ server: true }).meta({ id: 'server' }));
  const projects = z.record(z.string(), z.strictObject({ mcpServers })).optional();
  const fileSchema = configSchema
    .extend({ mcpServers, projects: projects.describe(configSchema.shape.projects.description ?? '') })
    .meta({ title: 'mcp-federate config' });
  const schema = z.toJSONSchema(fileSchema, { io: 'input', target: 'draft-7' });
  return `${JSON.stringify({ ...schema, allowComments: true, allowTrailingCommas: true }, null, 2)}\n`;
}
