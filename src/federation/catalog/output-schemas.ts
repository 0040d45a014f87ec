// An SDK 1 client compiles every tool's output schema as it lists, and one that fails costs it the whole list.
import { inSlices } from '../../base/slices.js';
import { excerpt, messageOf } from '../../protocol/errors.js';
import { type JsonObject, stringify } from '../../protocol/json/json.js';
import type { Item } from './items.js';
import { MAX_PROBLEMS, type ListPages } from './pages.js';

/** As the SDK has them. */
const OPTIONS = { strict: false, validateSchema: false, logger: false } as const;

/** Takes the output schema off each tool where it does not compile. Those of `accepted` are known to. */
export async function dropUncompilable({ entries, problems }: ListPages, accepted: readonly Item[]): Promise<void> {
  const textOf = ({ outputSchema }: JsonObject): string => (outputSchema ? stringify(outputSchema) : '');
  const compiled = new Set(['', ...accepted.map(({ source }) => textOf(source))]);
  const unknown = [...entries].filter(([, tool]) => !compiled.has(textOf(tool)));
  if (unknown.length === 0) return;
  const { Ajv } = await import('ajv');
  const ajv = new Ajv({ ...OPTIONS, code: { optimize: false } });
  await inSlices(unknown.length, (at) => {
    const [name, tool] = unknown[at] as [string, JsonObject];
    const text = textOf(tool);
    try {
      if (!compiled.has(text)) ajv.compile(JSON.parse(text) as object);
      compiled.add(text);
    } catch (error) {
      tool.outputSchema = undefined;
      const problem = `"${excerpt(name)}" is listed without its "outputSchema": ${excerpt(messageOf(error))}`;
      if (problems.length < MAX_PROBLEMS) problems.push(problem);
    }
    ajv.removeSchema();
  });
}

/** Such a client also keeps one schema for each `$id`, so a tool loses a schema whose id another has used differently. */
export function withDistinctSchemaIds(tools: JsonObject[]): JsonObject[] {
  const owners = new Map<string, string>();
  return tools.map((tool) => {
    if (!tool.outputSchema) return tool;
    const text = stringify(tool.outputSchema);
    const ids = Array.from(text.matchAll(/"\$id":"[^"#][^"]*"/g), String);
    if (ids.some((id) => (owners.get(id) ?? text) !== text)) return { ...tool, outputSchema: undefined };
    for (const id of ids) owners.set(id, text);
    return tool;
  });
}
