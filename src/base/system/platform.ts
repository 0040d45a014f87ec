/** For this folder only. Other code asks for what it needs of a system, not for the system's name. */
export const WINDOWS = process.platform === 'win32';

/** Other systems count as Linux. */
export function bySystem<T>(linux: T, mac: T, windows: T): T {
  return WINDOWS ? windows : process.platform === 'darwin' ? mac : linux;
}
