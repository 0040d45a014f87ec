import { dirname } from 'node:path';
import { checkoutOf } from '../base/checkout.js';
import { defaultConfigFile } from '../base/home.js';
import { getOrAdd } from '../base/maps.js';
import { canonicalPath } from '../base/paths.js';
import { type Placement, placements } from './placement.js';
import { reaches } from './sections/selection.js';

/** A server as a proxy has it that serves `config` in `folder`. */
export interface ServerIn {
  /** A real path. */
  config: string;
  folder: string;
  server: string;
}

/** Tells servers of one name apart. It reads a config once for each folder. */
export class Namesakes {
  readonly #placed = new Map<string, Placement[]>();
  readonly #foreign = new Map<string, string>();
  readonly #here = canonicalPath('.');
  readonly #config: string;

  /** `config` is the one that holds in the current folder. */
  constructor(config = defaultConfigFile()) {
    this.#config = canonicalPath(config);
  }

  /** Its key under `projects`, if it has one. */
  projectOf({ config, folder, server }: ServerIn): string | undefined {
    const all = getOrAdd(this.#placed, JSON.stringify([config, folder]), () => placements(config, folder));
    return all.find(({ name, isOn }) => isOn && name === server)?.project;
  }

  /** Whether its name means the same entry of its config in `folder`. */
  isSameIn(server: ServerIn, folder = this.#here): boolean {
    return this.projectOf(server) === this.projectOf({ ...server, folder });
  }

  /** The folder that it belongs to, if its name does not mean it in the current one. */
  elsewhere(server: ServerIn): string | undefined {
    const { config, folder } = server;
    if (!this.isSameIn(server)) return this.projectOf(server) ?? folder;
    if (config === this.#config) return undefined;
    const foreign = getOrAdd(this.#foreign, JSON.stringify([config, folder]), () => {
      // Another config belongs to the repository that holds it, or else to where its proxy runs.
      const root = canonicalPath((checkoutOf(dirname(config)) ?? checkoutOf(folder))?.main ?? folder);
      return reaches(root, 'repository', this.#here) ? '' : root;
    });
    return foreign || undefined;
  }
}
