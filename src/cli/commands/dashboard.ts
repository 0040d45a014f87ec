import { writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { launchPage } from '../../admin/local/records.js';
import { printable } from '../../base/printable.js';
import { openBrowser } from '../../base/system/browser.js';
import { type OutputOptions, print, styled } from '../output.js';
import { ask, describeProxy, noneRunning, type Selection, survey } from '../proxies/running.js';
import { UsageError } from '../usage-error.js';

export async function dashboardCommand(options: Selection & OutputOptions & { browser: boolean }): Promise<void> {
  const found = await survey(options);
  if (found.length > 1) {
    const choices = found.map(({ report }) => `  ${printable(describeProxy(report))}`);
    throw new UsageError([`${found.length} proxies are running. Choose one with --pid N:`, ...choices].join('\n'));
  }
  if (!found[0]) throw new Error(noneRunning(options));
  const { proxy, report } = found[0];
  const answer = 'error' in report ? report : await ask<{ url: string }>(proxy.record, '/dashboard', {});
  if (!answer) throw new Error(noneRunning(options));
  if ('error' in answer) throw new Error(`${describeProxy(report)}\n${answer.error}`);
  const url = String(answer.url);
  print(options, { pid: report.pid, url }, () => [
    styled('bold', describeProxy(report)),
    'Its dashboard is at this address until the proxy ends. Keep it to yourself:',
    styled(undefined, url),
  ]);
  if (!options.browser) return;
  // Other users can read a process's arguments, so the browser gets the secret through a file.
  const page = launchPage(proxy.stem);
  writeFileSync(page, `<!doctype html><meta http-equiv="refresh" content="0; url=${url}">\n`, { mode: 0o600 });
  openBrowser(pathToFileURL(page));
}
