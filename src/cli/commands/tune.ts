import { ruleText } from '../../admin/advice-text.js';
import { plural } from '../../base/format.js';
import { addCacheRules } from '../../config/files/add-rules.js';
import { loadConfig } from '../../config/load.js';
import { advise } from '../../federation/advice/advice.js';
import { Observations } from '../../federation/advice/observations.js';
import { describeAdvice } from '../advice.js';
import { type OutputOptions, print, styled } from '../output.js';
import { askAll } from '../proxies/running.js';
import { withStore } from '../stored.js';

interface TuneOptions extends OutputOptions {
  config: string;
  write?: boolean;
}

export async function tuneCommand(options: TuneOptions): Promise<void> {
  const config = loadConfig(options.config);
  await askAll({ config: options.config }, '/save-observations', {});
  const history = await withStore(async (store) => new Observations(store, () => config).history());
  const advised = Array.from(advise(history, config), ([name, advice]) => ({ name, advice }));
  const observed = history.observations.reduce((sum, { calls = 1 }) => sum + calls, 0);
  const proposed = advised.flatMap(({ advice }) => advice.rules).length;
  let written = 0;
  try {
    const texts = advised.map(({ name, advice }) => [name, advice.rules.map(({ rule }) => ruleText(rule))] as const);
    if (options.write) written = addCacheRules(options.config, new Map(texts));
  } finally {
    // Rules that could not be written can still be copied.
    const servers = advised.map(({ name, advice }) => ({ name, ...advice }));
    print(options, { observed, written, servers }, () => [
      styled(undefined, `${plural(observed, 'call')} seen by the proxies of ${options.config}`),
      ...describeAdvice(advised),
      '',
      styled(undefined, outcome(options, observed, proposed, written)),
    ]);
  }
}

function outcome({ config, write }: TuneOptions, observed: number, proposed: number, written: number): string {
  if (observed === 0) return 'Work through a proxy that serves this config for a while, and then ask again.';
  if (proposed === 0) return 'There is no rule to add. Only slow calls that keep repeating get one.';
  const rules = plural(write ? written : proposed, 'rule');
  return write ? `Added ${rules} to ${config}.` : `To add ${rules} to the file, run this again with --write.`;
}
