import { type Browser, chromium, type Locator, type Page } from 'playwright-core';
import { beforeAll, expect } from 'vitest';
import { findProgram, onCleanup, requireProgram } from '../support/index.js';

/** Gives a file one browser, and runs `prepare` once if there is one. Returns what opens a page. */
export function useBrowser(prepare: () => Promise<unknown>) {
  const executablePath = requireProgram('chromium');
  let browser: Browser;
  beforeAll(async () => {
    if (!findProgram('chromium')) return;
    [browser] = await Promise.all([
      chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] }),
      prepare(),
    ]);
    onCleanup(() => browser.close());
  });

  /** `faults` gathers script errors, breaches of the content policy, and requests to anywhere but the proxy. */
  return async (path: string, { url }: { url: string }, options = {}) => {
    const page = await browser.newPage(options);
    onCleanup(() => page.close());
    const faults: string[] = [];
    page.on('pageerror', ({ message }) => faults.push(message));
    page.on('console', (message) => /Content Security|Trusted/i.test(message.text()) && faults.push(message.text()));
    page.on('request', (sent) => sent.url().startsWith(new URL(url).origin) || faults.push(sent.url()));
    const response = await page.goto(new URL(path, url).href);
    return { page, faults, status: response?.status() };
  };
}

export const region = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
export const button = (within: Page | Locator, name: string) => within.getByRole('button', { name, exact: true });
export const textOf = (locator: Locator) => expect.poll(() => locator.innerText());
export const field = (page: Page, name: string) => page.getByLabel(name, { exact: true });
export const result = (page: Page) => page.getByRole('group', { name: 'Result' });
export const row = (page: Page, server: string) => page.locator('tbody', { has: button(page, server) });
