import fc from 'fast-check';
import { expect, it } from 'vitest';
import { shapesOf } from '../../src/admin/tool-fields.js';

const { schema } = fc.letrec((tie) => {
  const inner = fc.oneof({ maxDepth: 3 }, fc.jsonValue({ maxDepth: 1 }), tie('schema'));
  const types = fc.constantFrom('string', 'integer', 'boolean', 'null', 'array', 'object');
  const list = fc.array(inner, { maxLength: 3 });
  const keywords = {
    type: fc.oneof(types, fc.array(types, { maxLength: 3 })),
    $ref: fc.constantFrom('#', '#/properties/a', '#/oneOf/0', '#/items', '#/missing', 'https://example.com/a'),
    properties: fc.dictionary(fc.constantFrom('a', 'b', 'constructor'), inner, { maxKeys: 3 }),
    required: fc.constantFrom(['a'], ['__proto__', 7], 'a'),
    title: fc.constant('the secret'),
    default: fc.constant({ key: 'secret' }),
    enum: fc.constantFrom([], [1, 'secret']),
    items: inner,
    additionalProperties: inner,
    allOf: list,
    oneOf: list,
  };
  return { schema: fc.record(keywords, { requiredKeys: [] }) };
});

it('makes a bounded, closed list of shapes without secrets from any schema', () => {
  const check = (given: any) => {
    const shapes = shapesOf(given, (text) => text.replaceAll('secret', '*'));
    const named = shapes.flatMap((shape: any) => [
      ...(shape.members?.map((member: any) => member.shape) ?? []),
      ...(shape.branches ?? []),
      shape.items ?? shape.others ?? 0,
    ]);
    expect(named.filter((id) => !shapes[id])).toEqual([]);
    expect(shapes.length).toBeLessThanOrEqual(2001);
    expect(JSON.stringify(shapes)).not.toContain('secret');
  };
  fc.assert(fc.property(schema, check), { seed: 1, numRuns: 60 });
});
