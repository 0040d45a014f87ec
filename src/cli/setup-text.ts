// The plans of `setup` and `setup --undo`, for a person. They hold names and paths, and no value from an entry.
import { homedir } from 'node:os';
import { sep } from 'node:path';
import { plural } from '../base/format.js';
import type { Step } from '../setup/changes/changes.js';
import type { ClientPlan, Move } from '../setup/plan.js';
import type { Candidate } from '../setup/survey.js';
import { styled } from './output.js';

export const short = (text: string): string => text.replaceAll(homedir() + sep, `~${sep}`);

export function describeClient(planned: ClientPlan, steps: Step[]): string[] {
  const { client, candidates, moves, obstacle } = planned;
  const own = steps.filter((step) => step.client === client.id);
  if (candidates.length === 0 && own.length === 0) {
    return obstacle ? ['', styled('bold', client.name), styled('yellow', `  skips  ${short(obstacle)}`)] : [];
  }
  const width = Math.max(0, ...candidates.map((candidate) => labelOf(candidate).length));
  const row = (style: 'green' | 'yellow', verb: string, candidate: Candidate, text: string): string =>
    `  ${styled(style, verb)}  ${styled(undefined, `${labelOf(candidate).padEnd(width)}  ${short(text)}`)}`;
  const files = [...new Set(own.map(({ file }) => short(file)))];
  return [
    '',
    styled('bold', client.name),
    ...moves.map((move) => row('green', 'moves', move.candidate, summaryOf(move))),
    ...candidates.flatMap((candidate) => (candidate.stays ? row('yellow', 'stays', candidate, candidate.stays) : [])),
    ...(files.length > 0 ? [styled('dim', `  edits  ${listOf(files)}`)] : []),
    ...(client.switchesUnread && own.length > 0 ? [styled('yellow', `  check  ${client.switchesUnread}`)] : []),
  ];
}

const MAX_FILES = 8;

/** Each project may have a file of rules. The shorter paths are the user's own files. */
function listOf(files: string[]): string {
  if (files.length <= MAX_FILES) return files.join(', ');
  const shown = files.toSorted((a, b) => a.length - b.length).slice(0, MAX_FILES);
  return `${shown.join(', ')} and ${files.length - MAX_FILES} more`;
}

const labelOf = ({ server: { name, project } }: Candidate): string =>
  project === undefined ? name : `${name} (${short(project)})`;

function summaryOf({ tools, rules, candidate }: Move): string {
  const copies = rules.length > 0 ? [`${plural(rules.length, 'rule')} rewritten`] : [];
  const off = candidate.offIn.length > 0 ? [`stays off in ${candidate.offIn.join(', ')}`] : [];
  return [plural(tools.length, 'tool'), ...copies, ...off].join(', ');
}
