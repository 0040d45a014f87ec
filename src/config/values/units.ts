import * as z from 'zod';
import { LONGEST_TIMER_MS } from '../../base/waiting.js';

const MILLISECONDS: Record<string, number> = { ms: 1, s: 1e3, m: 60e3, h: 3600e3, d: 86_400e3 };
const DURATION_PART = /(\d+(?:\.\d+)?) ?(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:rs?|ours?)?|d(?:ays?)?)/g;
const SIZE = /^(\d+(?:\.\d+)?) ?(?:([KkMmGg])(i?))?[Bb]$/;

function toMilliseconds(text: string): number {
  let total = 0;
  for (const [, amount, unit = ''] of text.matchAll(DURATION_PART)) {
    total += Number(amount) * (MILLISECONDS[unit] ?? MILLISECONDS[unit.charAt(0)] ?? NaN);
  }
  return Math.round(total);
}

function toBytes(text: string): number {
  const [, amount, multiple, binary] = SIZE.exec(text) ?? [];
  const power = multiple ? 'kmg'.indexOf(multiple.toLowerCase()) + 1 : 0;
  return Math.round(Number(amount) * (binary ? 1024 : 1000) ** power);
}

export const duration = z
  .string('must be a duration with a unit, such as "500ms", "30s", "5m", "1h" or "7d".')
  .regex(new RegExp(`^(?:${DURATION_PART.source} ?)+$`))
  .transform(toMilliseconds)
  .refine(Number.isSafeInteger, 'is too long. Use a shorter duration.');

/** A duration that a timer waits for. */
export const wait = duration.refine(
  (ms) => ms <= LONGEST_TIMER_MS,
  'is longer than a timer can wait. Use "24d" or less.',
);

export const timeout = wait.refine((ms) => ms > 0, 'must be longer than zero. Leave it out for the default.');

export const size = z
  .string('must be a size with a unit, such as "512KB", "16MiB" or "1GB".')
  .regex(SIZE)
  .transform(toBytes)
  .refine((bytes) => bytes > 0 && Number.isSafeInteger(bytes), 'must be at least "1B", and fit in memory.');

const RATE_FORM = 'must be a count and a time of whole seconds, such as "60/1m".';

export const rate = z
  .string(RATE_FORM)
  .regex(/^[1-9]\d{0,8} ?\/ ?\w[\w .]*$/, RATE_FORM)
  .transform((text) => {
    const [count = '', per = ''] = text.split(/ ?\/ ?/);
    const ms = timeout.safeParse(/^\d/.test(per) ? per : `1${per}`).data ?? NaN;
    return { count: Number(count), seconds: ms / 1000 };
  })
  .refine(({ seconds }) => Number.isInteger(seconds), RATE_FORM);
