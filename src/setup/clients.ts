import { suggest } from '../config/checks/validate.js';
import type { Client } from '../config/clients/client.js';
import { CLIENTS } from '../config/clients/index.js';
import { ConfigError } from '../config/errors.js';

const plain = (name: string): string => name.toLowerCase().replace(/[^a-z\d]/g, '');

/** The clients with these ids or names, or all if there are none. */
export function clientsNamed(names: string[]): Client[] {
  const found = names.map((name) => {
    const client = CLIENTS.find((each) => [each.id, each.name].map(plain).includes(plain(name)));
    if (client) return client;
    const ids = CLIENTS.map(({ id }) => id);
    throw new ConfigError(`There is no client "${name}". ${suggest(name, ids)}`);
  });
  return names.length > 0 ? [...new Set(found)] : [...CLIENTS];
}
