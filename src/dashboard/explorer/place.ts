// How far each search's list was scrolled, for a reload, Back, and a return from another view.
import type { RefObject } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { recall, remember } from '../tab-storage.js';

export const forgetPlace = (search: string): void => remember(`place/${search}`, undefined);

/** Returns the props for the list that shows `search`. It keeps the `chosen` match in sight. */
export function usePlace(
  search: string | undefined,
  chosen: string,
): { ref: RefObject<HTMLUListElement | null>; onScroll: () => void } {
  const ref = useRef<HTMLUListElement>(null);
  const before = useRef(search);
  useLayoutEffect(() => {
    const list = ref.current;
    if (!list) return;
    const saved = before.current === search ? undefined : recall<number>(`place/${search}`);
    before.current = search;
    if (saved !== undefined) return void (list.scrollTop = saved);
    const match = list.querySelector('[aria-current="true"]')?.getBoundingClientRect();
    const { top, bottom } = list.getBoundingClientRect();
    // `scrollIntoView` would move the page too, which on a phone shows the resource below the list.
    if (match) list.scrollTop += Math.min(match.top - top, Math.max(0, match.bottom - bottom));
  }, [search, chosen]);
  return { ref, onScroll: () => remember(`place/${search}`, ref.current?.scrollTop) };
}
