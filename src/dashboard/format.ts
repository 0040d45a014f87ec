import { formatSize } from '../base/format.js';

export { count, plural } from '../base/format.js';
export const NONE = '–';

const rounded = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const UNIT_MS = { ms: 1, s: 1000, min: 60_000, h: 3_600_000, d: 86_400_000 };

export const figure = (value: number): string => rounded.format(Math.round(value * 100) / 100);
export const percent = (ratio: number | null): string => (ratio === null ? NONE : `${Math.round(ratio * 100)}%`);
export const size = (bytes: number): string => formatSize(bytes, figure);
export const clock = (at: number): string => new Date(at).toTimeString().slice(0, 8);

/** With its day, unless that is today. */
export function moment(at: number): string {
  const day = new Date(at).toDateString();
  return day === new Date().toDateString() ? clock(at) : `${clock(at)} on ${day}`;
}

/** Finer than the CLI's durations, since latencies are often fractions of a millisecond. */
export function duration(ms: number | null): string {
  if (ms === null) return NONE;
  const [unit, length] = Object.entries(UNIT_MS).findLast(([, least]) => ms >= least) ?? ['ms', 1];
  return `${figure(ms / length)} ${unit}`;
}
