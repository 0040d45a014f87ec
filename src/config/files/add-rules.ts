import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { Diagnostics } from '../checks/diagnostics.js';
import { translateDocument } from '../dialects/document.js';
import { selectEntries } from '../sections/selection.js';
import { Draft } from './edit/edit.js';
import { wrappedInList } from './edit/json.js';
import { readJsonSource, readText } from './json.js';

const BOM = Buffer.from('\uFEFF');

/** `rules` holds JSON texts by server. They go to the end of its `cache`, unless that is false. Returns how many did. */
export function addCacheRules(file: string, rules: Map<string, string[]>): number {
  const source = readJsonSource(file);
  const diagnostics = new Diagnostics(source);
  const { entries: outer = [], settings } = translateDocument(source, diagnostics);
  const entries = selectEntries(outer, settings.projects, {}, diagnostics);
  let text = readText(file);
  let added = 0;
  for (const { name, keys, locate } of entries) {
    const texts = rules.get(name) ?? [];
    if (texts.length === 0 || keys.cache === false || keys.disabled) continue;
    const path = locate(['cache']);
    const draft = new Draft(file, keys.cache === undefined ? text : wrappedInList(text, path));
    if (keys.cache === undefined) draft.insert(path, [], 'last');
    for (const rule of texts) draft.append(path, JSON.parse(rule), 'last', { text: rule, indent: '' });
    text = draft.text;
    added += texts.length;
  }
  if (added > 0) overwrite(file, text);
  return added;
}

/** Into the same file, which keeps its links, owner and mode. The text only grows, so the file is never empty meanwhile. */
function overwrite(file: string, text: string): void {
  const before = readFileSync(file);
  const mark = before.subarray(0, BOM.length).equals(BOM) ? BOM : Buffer.alloc(0);
  try {
    writeFileSync(file, Buffer.concat([mark, Buffer.from(text)]), { flag: 'r+' });
  } catch (error) {
    const { syscall, message } = error as NodeJS.ErrnoException;
    if (syscall !== 'open') {
      writeFileSync(file, before, { flag: 'r+' });
      truncateSync(file, before.length);
    }
    throw new Error(`${file} cannot be written (${message}). Add the rules to it yourself.`, { cause: error });
  }
}
