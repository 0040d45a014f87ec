import { expect, it } from 'vitest';
import { authScenarios, runAuthScenario, runnerNode } from './runner.js';

const node = runnerNode();
const scenarios = authScenarios(node);

// The proxy sends bearer tokens only.
const NOT_CLAIMED = ['auth/dpop', 'auth/dpop-nonce'];

it('knows 33 authorization scenarios', () => {
  expect(scenarios).toHaveLength(33);
  expect(scenarios).toEqual(expect.arrayContaining(NOT_CLAIMED));
});

it.each(scenarios.filter((name) => !NOT_CLAIMED.includes(name)))('passes %s', async (scenario) => {
  const { code, checks, output } = await runAuthScenario(node, scenario);
  const faults = checks.filter(({ status }) => status === 'FAILURE' || status === 'WARNING');
  const found = faults.map(({ status, id, errorMessage }) => `${status} ${id}: ${errorMessage}`);
  expect(code === 0 && found.length === 0 ? [] : [...found, output]).toEqual([]);
  expect(checks.map(({ status }) => status)).toContain('SUCCESS');
});
