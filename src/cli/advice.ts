import { gainText, remarks, ruleText } from '../admin/advice-text.js';
import { formatSize, plural } from '../base/format.js';
import type { Advice } from '../federation/advice/types.js';
import { formatDuration, styled } from './output.js';

/** What `status` and `tune` say about caching. Each section begins with an empty line. */
export function describeAdvice(servers: { name: string; advice?: Advice }[], maxRules = Infinity): string[] {
  const section = (heading: string, linesOf: (name: string, advice: Advice) => string[]): string[] => {
    // A proxy of an earlier release reports no `advice`.
    const lines = servers.flatMap(({ name, advice }) => (advice ? linesOf(name, advice) : []));
    return lines.length > 0 ? ['', styled('bold', heading), ...lines] : [];
  };
  return [
    ...section('Rules that would pay off in a server\'s "cache" list', (name, { rules }) =>
      rules
        .slice(0, maxRules)
        .flatMap((suggestion) => [
          styled(undefined, `  ${name}: ${ruleText(suggestion.rule)}`),
          styled('dim', `    ${gainText(suggestion, formatDuration)}`),
        ]),
    ),
    ...section('What "largeResults": true would have kept from the model', (name, { largeResults: large }) => {
      if (!large) return [];
      const whole = `the ${formatSize(large.bytes)} in ${plural(large.results, 'large result')}`;
      return [styled(undefined, `  ${name}: ${formatSize(large.savedBytes)} of ${whole}`)];
    }),
    ...section('What keeps calls from being hits', (name, advice) =>
      remarks(advice, formatDuration).map((remark) => styled(undefined, `  ${name}: ${remark}`)),
    ),
  ];
}
