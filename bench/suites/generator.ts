import { throughput } from '../client/load.js';
import { ownNames, read, SERVER } from '../client/work.js';
import { httpClient, mcpUrl, startHttpUpstream } from '../contenders/contender.js';
import { execute, findProgram } from '../processes.js';
import { SAMPLES } from '../servers/content.js';
import { median } from '../stats.js';
import type { Scenario, Suite } from '../suite.js';
import { lanesFor } from './rows.js';

const againstWrk = (sample: '1k' | '1m'): Scenario => ({
  id: `wrk-${sample}`,
  title: `The load generator and wrk on bare node:http, ${sample === '1k' ? '1 KiB' : '1 MiB'}`,
  async run(stage, { seconds, rounds }) {
    const wrk = findProgram('wrk');
    const { port } = await startHttpUpstream(stage.scope, { name: SERVER, era: stage.era });
    const client = await httpClient(stage, port);
    const work = read(ownNames(), SAMPLES[sample]);
    const task = client.repeater(work);
    const lanes = lanesFor(sample);
    const bytes = JSON.stringify(client.encoder(work.method, work.params)(1e9));
    // wrk formats a request once unless the script defines `request`, so the formatter is replaced instead.
    const script = stage.scope.file('request.lua', `wrk.format = function() return ${bytes} end`);
    const flags = ['-t1', `-c${lanes}`, `-d${Math.ceil(seconds)}s`, '-s', script, mcpUrl(port)];

    const ours: number[] = [];
    const theirs: number[] = [];
    await throughput(lanes, seconds, task);
    for (let round = 0; round < rounds; round++) {
      ours.push(await throughput(lanes, seconds, task));
      const { stdout } = await execute(wrk, flags);
      if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(stdout);
      theirs.push(Number(/Requests\/sec:\s*([\d.]+)/.exec(stdout)![1]));
    }
    return [
      { name: 'The load generator, checking every reply', value: median(ours), unit: 'req/s' },
      { name: 'wrk, checking none', value: median(theirs), unit: 'req/s' },
      { name: 'Ratio', value: median(ours) / median(theirs), unit: 'x', atLeast: 0.85 },
    ];
  },
});

export const generator: Suite = { seconds: 2, parts: [againstWrk('1k'), againstWrk('1m')] };
