import type { ListedLogin } from '../admin/logins/listing.js';
import { table } from './table.js';

export function describeLogins(logins: ListedLogin[]): string[] {
  return table(logins, [
    { title: 'SERVER', cell: ({ server }) => server },
    { title: 'LOGGED IN', cell: ({ caller }) => caller },
    { title: 'SINCE', cell: ({ since }) => `${new Date(since).toISOString().slice(0, 16).replace('T', ' ')} UTC` },
  ]);
}
