import { setTimeout as sleep } from 'node:timers/promises';

export class Overdue extends Error {}

export function within<T>(seconds: number, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Overdue(`no answer within ${seconds} s`)), seconds * 1000);
    void work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

export async function until(what: string, holds: () => boolean | Promise<boolean>, seconds = 30): Promise<void> {
  const end = performance.now() + seconds * 1000;
  while (!(await holds())) {
    if (performance.now() > end) throw new Overdue(`waited ${seconds} s for ${what}`);
    await sleep(5);
  }
}
