// What the page shows is in its address, as `#view?key=value`. A browser sends the fragment to nobody.
import { useEffect, useState } from 'preact/hooks';

/** The keys to set. An empty value removes one. */
export type AddressChanges = Record<string, string | string[]>;

export interface Address {
  view: string;
  params: URLSearchParams;
  /** Back undoes a `push`. What is being typed is a `replace`. */
  go: (how: 'push' | 'replace', changes: AddressChanges) => void;
}

function split(hash: string): Pick<Address, 'view' | 'params'> {
  const [, view = '', query = ''] = /^#([^?]*)\??(.*)$/s.exec(hash) ?? [];
  return { view, params: new URLSearchParams(query) };
}

function hashOf(view: string, changes: AddressChanges, params: URLSearchParams): string {
  for (const [key, value] of Object.entries(changes)) {
    params.delete(key);
    for (const one of value === '' ? [] : [value].flat()) params.append(key, one);
  }
  return params.size > 0 ? `#${view}?${params.toString()}` : `#${view}`;
}

export function useAddress(): Address {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener('hashchange', () => setHash(location.hash)), []);
  const go: Address['go'] = (how, changes) => {
    const { view, params } = split(location.hash);
    const next = hashOf(view, changes, params);
    if (next !== location.hash) history[`${how}State`](null, '', next);
    setHash(location.hash);
  };
  return { ...split(hash), go };
}
