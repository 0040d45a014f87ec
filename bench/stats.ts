/** The nearest-rank quantile, for `q` from 0 to 1. */
export function quantile(values: readonly number[], q: number): number {
  const sorted = Float64Array.from(values).sort();
  return sorted[Math.max(0, Math.ceil(q * sorted.length) - 1)] ?? NaN;
}

export const median = (values: readonly number[]): number => quantile(values, 0.5);

/** Lehmer's generator, so that every run draws the same sequence from 0 up to 1. */
export const seededRandom = (seed: number) => (): number => (seed = (seed * 48_271) % 0x7fffffff) / 0x7fffffff;

/** Draws ranks below `count`, rank r with a weight of about 1 / (r + 1). */
export const zipf = (count: number, random: () => number) => (): number => Math.floor((count + 1) ** random()) - 1;

/** By how many percent the median of the last quarter of a series exceeds that of the quarter before the middle. */
export function growth(series: readonly number[]): number {
  const quarter = Math.ceil(series.length / 4);
  return 100 * (median(series.slice(-quarter)) / median(series.slice(quarter, 2 * quarter)) - 1);
}
