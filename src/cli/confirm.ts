import { createInterface } from 'node:readline/promises';

export const hasTerminal = (): boolean => process.stdin.isTTY && process.stdout.isTTY;

/** The end of input, or Ctrl-C, is a no. */
export async function confirm(question: string): Promise<boolean> {
  const lines = createInterface({ input: process.stdin, output: process.stdout });
  try {
    const closed = new Promise<string>((resolve) => lines.once('close', () => resolve('')));
    return /^\s*y/i.test(await Promise.race([lines.question(`${question} [y/N] `).catch(() => ''), closed]));
  } finally {
    lines.close();
  }
}
