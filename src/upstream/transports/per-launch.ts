// Which inherited variables say nothing about what a server lists or answers. In doubt a variable counts: that costs a
// start or a cache miss, and the other mistake would give one account's answers to another.
import { isCredential } from '../../config/values/secrets.js';

const words = (list: string): RegExp => new RegExp(`(?:^|_)(?:${list.replaceAll(' ', '|')})(?:_|$)`);

/** About the shell, the terminal, the desktop or the client, in which two windows of one user differ. */
const SURROUNDINGS = new RegExp(
  `^(?:${[
    '_ PATH PWD OLDPWD INIT_CWD SHLVL SHELL TMPDIR TEMP TMP MCP_FEDERATE_ANCESTRY JOURNAL_STREAM MANAGERPID WINDOWID',
    'TERM.* COLOR.* COLUMNS LINES LS_COLORS LC_TERMINAL.* TMUX.* STY ZELLIJ.* ITERM_.* KITTY_.* WEZTERM_.* GHOSTTY_.* WT_.*',
    'ALACRITTY_.* GNOME_TERMINAL_.* KONSOLE_.* STARSHIP_.* ATUIN_.* P9K_.* SECURITYSESSIONID XPC_.* __CF.* SESSIONNAME',
    'DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_.* DESKTOP_.* SSH_.* XDG_(SESSION_.*|SEAT.*|VTNR|ACTIVATION_TOKEN)',
    'VSCODE_.* CLAUDECODE CLAUDE_CODE_.* NPM_LIFECYCLE_.* NPM_COMMAND AI_AGENT AGENT OPENCODE GEMINI_CLI.*',
    'COREPACK_ENABLE_AUTO_PIN NODEFAULTCURRENTDIRECTORYINEXEPATH',
  ]
    .join(' ')
    .replaceAll(' ', '|')})$`,
);
const CHOOSES_ACCOUNT = words(
  'ACCOUNT PROFILE USER USERNAME LOGIN EMAIL ORG ORGANIZATION TENANT TEAM CUSTOMER SUBSCRIPTION PROJECT WORKSPACE APP CLIENT ' +
    'HOST URL URI ENDPOINT DSN DB DATABASE REGION CLUSTER CONTEXT NAMESPACE CONFIG ENV STAGE',
);
const OF_A_PROCESS = words('P?PID PIPE IPC HANDLE FD TTY CRASHPAD');
const OF_A_LAUNCH = words('LAUNCH STARTUP INVOCATION RUN BOOT WINDOW PANE TAB THREAD TRACE NONCE');
/** `SESSION` alone may be a login, and `INSTANCE` a database. */
const NAMES_SESSION = /(?:^|_)SESSION_?(?:ID|UUID|GUID)$/;
const UUID = /^\{?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\}?$/i;
/** A pipe, or a socket or file in a temporary folder, with a number in its name. */
const PASSING_PATH =
  /(?:[\\/]pipe[\\/]|[\\/](?:te?mp|run[\\/]user[\\/]\d+|run[\\/]WSL|var[\\/]folders)[\\/]).*(?:\d{3}|[\da-f]{8})[^\\/]*(?:[\\/][^\\/]*)?$/i;

/** Goes by what a variable looks like, so that it holds for those of programs that are yet to be written. `name` is in upper case. */
export function isPerLaunch(name: string, value: string): boolean {
  if (SURROUNDINGS.test(name)) return true;
  if (isCredential(name.replace(NAMES_SESSION, ''), value)) return false;
  // No server can be configured by a name that has a process id in it.
  if (OF_A_PROCESS.test(name) || /_\d{3,}(?:_|$)/.test(name) || value === `${process.ppid}`) return true;
  if (CHOOSES_ACCOUNT.test(name)) return false;
  if (OF_A_LAUNCH.test(name) || NAMES_SESSION.test(name)) return /\d|[\da-f]{8}/i.test(value);
  return PASSING_PATH.test(value) || (UUID.test(value) && !name.endsWith('ID'));
}
