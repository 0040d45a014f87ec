import { readFile } from 'node:fs/promises';
import type { ServerResponse } from 'node:http';
import { send } from './respond.js';

const TYPES = {
  'index.html': 'text/html; charset=utf-8',
  'dashboard.js': 'text/javascript; charset=utf-8',
  'dashboard.css': 'text/css; charset=utf-8',
  'icon.svg': 'image/svg+xml',
};

type Asset = keyof typeof TYPES;

/** What the page loads. They hold no data, so anyone may have them. */
export const ASSETS: Asset[] = ['dashboard.js', 'dashboard.css', 'icon.svg'];

export async function sendAsset(response: ServerResponse, status: number, asset: Asset): Promise<void> {
  send(response, status, TYPES[asset], await readFile(new URL(`../dashboard/${asset}`, import.meta.url)));
}
