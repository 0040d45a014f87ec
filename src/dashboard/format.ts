export const NONE = '–';

const rounded = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat('en');

export const figure = (value: number): string => rounded.format(Math.round(value * 100) / 100);
export const count = (value: number): string => whole.format(value);
export const percent = (ratio: number | null): string => (ratio === null ? NONE : `${Math.round(ratio * 100)}%`);

export function plural(value: number, one: string, many = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : many}`;
}

function scaled(value: number, units: [name: string, size: number][]): string {
  const [name, size] = units.findLast((unit, at) => at === 0 || value >= unit[1]) ?? ['', 1];
  return `${figure(value / size)} ${name}`;
}

export function duration(ms: number | null): string {
  if (ms === null) return NONE;
  return scaled(ms, [
    ['ms', 1],
    ['s', 1000],
    ['min', 60_000],
    ['h', 3_600_000],
    ['d', 86_400_000],
  ]);
}

export function size(bytes: number): string {
  return scaled(bytes, [
    ['B', 1],
    ['KB', 1e3],
    ['MB', 1e6],
    ['GB', 1e9],
  ]);
}

export function clock(at: number): string {
  return new Date(at).toTimeString().slice(0, 8);
}
