import { amazonQ, kiro } from './amazon.js';
import { claudeCode } from './claude-code.js';
import type { Client } from './client.js';
import { codex } from './codex.js';
import { continueDev } from './continue.js';
import { copilot } from './copilot.js';
import { cursor } from './cursor.js';
import { gemini, qwen } from './gemini.js';
import { goose } from './goose.js';
import { opencode } from './opencode.js';
import { antigravity, claudeDesktop, cline, factory, junie, kilo, roo, vscode, windsurf, zed } from './others.js';

export const CLIENTS: Client[] = [
  claudeCode,
  claudeDesktop,
  codex,
  gemini,
  opencode,
  cursor,
  vscode,
  windsurf,
  cline,
  roo,
  zed,
  copilot,
  kiro,
  amazonQ,
  continueDev,
  goose,
  junie,
  kilo,
  factory,
  qwen,
  antigravity,
];
