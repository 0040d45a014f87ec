// What the page keeps across a reload, until its tab is closed or the admin signs out.
const PREFIX = 'mcp-federate/';

export function recall<T>(key: string): T | undefined {
  return (JSON.parse(sessionStorage.getItem(PREFIX + key) ?? 'null') as T | null) ?? undefined;
}

/** `undefined` removes it, and so does a value for which the browser has no room. */
export function remember(key: string, value: unknown): void {
  sessionStorage.removeItem(PREFIX + key);
  try {
    if (value !== undefined) sessionStorage.setItem(PREFIX + key, JSON.stringify(value));
  } catch {
    // The page works without it.
  }
}

export function forgetAll(): void {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
}
