import type { ServerResponse } from 'node:http';
import { send } from '../respond.js';

/** Markup that `html` has made, and so needs no escaping. */
export class Html {
  constructor(readonly text: string) {}
}

const escaped = (text: string): string => text.replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);

export function html(parts: TemplateStringsArray, ...values: (string | Html)[]): Html {
  return new Html(
    String.raw({ raw: parts }, ...values.map((each) => (each instanceof Html ? each.text : escaped(each)))),
  );
}

export function sendPage(response: ServerResponse, status: number, title: string, body: Html): void {
  const page = html`<!doctype html>
    <html lang="en">
      <meta charset="utf-8" />
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <meta name="color-scheme" content="light dark" />
      <title>${title}</title>
      <link rel="icon" href="data:," />
      <main>
        <h1>${title}</h1>
        ${body}
      </main>
    </html>`;
  send(response, status, 'text/html; charset=utf-8', page.text);
}
