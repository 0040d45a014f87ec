// A Mac as far as Linux can stand in for one: its folders, its PATHs, and a `process.platform` that says so.
import { chmodSync, cpSync, existsSync, linkSync, mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { newUser } from '../setup/user.js';
import { findProgram, repoRoot, runProcess, startProcess } from '../support/index.js';

const NODE_LIB = join(process.execPath, '../../lib');

/** Some builds of Node, such as conda-forge's, load their libraries from beside their own folder. */
function sharedLibraries() {
  const names = existsSync(NODE_LIB) ? readdirSync(NODE_LIB).filter((name) => /\.so(\.|$)/.test(name)) : [];
  return names.some((name) => name.startsWith('libnode')) ? names : [];
}

export const SUPPORT = 'Library/Application Support';
const DARWIN = `--import=data:text/javascript,Object.defineProperty(process,'platform',{value:'darwin'})`;

/** Paths are from the home folder. `nodeFile` is a Node on the home folder's file system. */
export function newMac(nodeFile: string) {
  const user = newUser();
  const { at } = user;

  function vacant(path: string) {
    mkdirSync(dirname(at(path)), { recursive: true });
    rmSync(at(path), { force: true });
    return at(path);
  }
  const link = (path: string, target: string) => symlinkSync(at(target), vacant(path));

  function script(path: string, body: string) {
    user.put(path, `#!/bin/sh\n${body}\n`);
    chmodSync(at(path), 0o755);
  }

  // launchd gives a desktop client the system's folders only. Linux may have a Node in those, and macOS has none.
  for (const name of ['git', 'ps', 'sort', 'tail']) symlinkSync(findProgram(name)!, vacant(`usr/bin/${name}`));
  const envWith = (folders: string[]) => ({
    ...user.env,
    NODE_OPTIONS: DARWIN,
    PATH: [...folders, 'usr/bin'].map(at).join(':'),
  });

  return {
    ...user,
    link,
    script,
    remove: (path: string) => rmSync(at(path), { recursive: true }),

    /** Its `npx` runs a script with the `node` on the PATH, as the real one does, and notes which that was. */
    installNode(prefix: string) {
      linkSync(nodeFile, vacant(`${prefix}/bin/node`));
      for (const name of sharedLibraries()) symlinkSync(join(NODE_LIB, name), vacant(`${prefix}/lib/${name}`));
      script(`${prefix}/bin/npx`, 'node -p process.execPath > "$HOME/server-node"\nexec node "$@"');
    },

    /** As `npm install --global` does. */
    installProxy(prefix: string) {
      const folder = `${prefix}/lib/node_modules/mcp-federate`;
      for (const part of ['package.json', 'dist/cli']) {
        cpSync(join(repoRoot, part), at(`${folder}/${part}`), { recursive: true });
      }
      symlinkSync(join(repoRoot, 'node_modules'), at(`${folder}/node_modules`));
      chmodSync(at(`${folder}/dist/cli/main.js`), 0o755);
      link(`${prefix}/bin/mcp-federate`, `${folder}/dist/cli/main.js`);
    },

    /** Runs the installed command in a terminal that has `folders` on its PATH. */
    type: (folders: string[], args: string[], folder = '') =>
      runProcess({ command: 'mcp-federate', args, cwd: at(folder), env: envWith(folders) }),

    /** Starts an entry as a desktop client does. */
    launch: (entry: { command: string; args: string[] }, cwd = '/') =>
      startProcess({ ...entry, cwd, env: envWith([]) }),
  };
}

export type Mac = ReturnType<typeof newMac>;
