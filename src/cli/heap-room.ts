import { getHeapStatistics, setFlagsFromString } from 'node:v8';

/** More than the 32 MiB of young buffers at which V8 runs a minor collection. */
const ROOM_BYTES = 48 * 1024 * 1024;
/** The launcher has saved its compiled code by then, which is valid only under the flags that it was saved with. */
const CHECK_MS = 4000;
/** V8 chooses the growth itself. */
const DEFAULT_PERCENT = 0;

/**
 * V8 counts buffers as growth of the heap, and may let a small heap grow by only 8 MiB between full collections. Under
 * large messages those then take half of the CPU time, though a minor one would free the same buffers.
 */
export function keepHeapRoom(): void {
  setInterval(() => {
    const used = getHeapStatistics().used_heap_size;
    const percent = used < ROOM_BYTES ? Math.round((100 * ROOM_BYTES) / used) : DEFAULT_PERCENT;
    setFlagsFromString(`--heap-growing-percent=${percent}`);
  }, CHECK_MS).unref();
}
