// Where the usual installers keep Node and a global package.
import { type Mac, SUPPORT } from './mac.js';

export interface Layout {
  /** The folder with `bin/node`. */
  prefix(version: string): string;
  /** Where a global package goes, if not with each Node. */
  global?: string;
  /** Makes `version` the default, and returns what a terminal then has on its PATH. */
  use(mac: Mac, prefix: string, version: string): string[];
}

const COMMANDS = ['node', 'npx', 'mcp-federate'];

/** A shim puts the chosen version on the PATH, and runs the command from there. */
function shims(mac: Mac, folder: string, bins: string[]): string[] {
  const path = bins.map(mac.at).join(':');
  for (const name of COMMANDS) mac.script(`${folder}/${name}`, `export PATH="${path}:$PATH"\nexec ${name} "$@"`);
  return [folder];
}

export const LAYOUTS: Record<string, Layout> = {
  Homebrew: {
    prefix: (version) => `homebrew/Cellar/node/${version}_1`,
    global: 'homebrew',
    use(mac, prefix) {
      mac.link('homebrew/opt/node', prefix);
      for (const name of ['node', 'npx']) mac.link(`homebrew/bin/${name}`, `${prefix}/bin/${name}`);
      return ['homebrew/bin'];
    },
  },
  "Homebrew's keg-only formula": {
    prefix: (version) => `homebrew/Cellar/node@22/${version}`,
    global: 'homebrew',
    use(mac, prefix) {
      mac.link('homebrew/opt/node@22', prefix);
      return ['homebrew/opt/node@22/bin', 'homebrew/bin'];
    },
  },
  nvm: {
    prefix: (version) => `.nvm/versions/node/v${version}`,
    use: (_, prefix) => [`${prefix}/bin`],
  },
  fnm: {
    prefix: (version) => `${SUPPORT}/fnm/node-versions/v${version}/installation`,
    use(mac, prefix, version) {
      const shell = `.local/state/fnm_multishells/${version.replaceAll('.', '')}_1700000000000`;
      mac.link(shell, prefix);
      return [`${shell}/bin`];
    },
  },
  Volta: {
    prefix: (version) => `.volta/tools/image/node/${version}`,
    global: '.volta/tools/image/packages/mcp-federate',
    use: (mac, prefix) => shims(mac, '.volta/bin', [`${prefix}/bin`, '.volta/tools/image/packages/mcp-federate/bin']),
  },
  asdf: {
    prefix: (version) => `.asdf/installs/nodejs/${version}`,
    use: (mac, prefix) => shims(mac, '.asdf/shims', [`${prefix}/bin`]),
  },
  mise: {
    prefix: (version) => `.local/share/mise/installs/node/${version}`,
    use(mac, prefix, version) {
      const alias = `.local/share/mise/installs/node/${version.replace(/\.\d+$/, '')}`;
      mac.link(alias, prefix);
      return [`${alias}/bin`];
    },
  },
};
