import type { Stage } from '../contenders/contender.js';
import type { Figure } from '../report/results.js';
import { KiB } from '../servers/content.js';
import { median } from '../stats.js';
import type { Subjects } from './subjects.js';
import { listTools, openProxy } from './window.js';

const size = (value: object): number => Buffer.byteLength(JSON.stringify(value)) / KiB;

/** The list with `toolSearch`, and the answers to a search for the words of each tool's name. */
export async function withToolSearch(subjects: Subjects, stage: Stage): Promise<Figure[]> {
  const tools = (await subjects.tools()).map(({ tool }) => tool);
  const link = await openProxy(stage, subjects.fileWith({ toolSearch: true }), await subjects.usedHome(stage));
  const listed = size(await listTools(link));
  const answers: number[] = [];
  for (const { name } of tools) {
    const query = `to ${name.replace(/[_-]/g, ' ')}`;
    answers.push(size(await link.client.request('tools/call', { name: 'find_tools', arguments: { query } })));
  }
  return [
    { name: 'List', value: listed, unit: 'KiB' },
    subjects.ratio('Direct, over this', size(tools) / listed, { atLeast: 30 }),
    { name: 'Median answer of find_tools', value: median(answers), unit: 'KiB' },
    { name: 'Largest answer', value: Math.max(...answers), unit: 'KiB', atMost: 2.44 },
  ];
}
