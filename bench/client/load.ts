type Task = () => Promise<unknown>;

/** Runs `task` over and over in so many lanes while `more` holds. The first failure ends every lane. */
export async function inLanes(lanes: number, more: () => boolean, task: Task): Promise<void> {
  let failed = false;
  const lane = async (): Promise<void> => {
    while (!failed && more()) await task();
  };
  await Promise.all(Array.from({ length: lanes }, lane)).finally(() => (failed = true));
}

export function forSeconds(seconds: number): () => boolean {
  const end = performance.now() + seconds * 1000;
  return () => performance.now() < end;
}

export const times = (count: number) => (): boolean => count-- > 0;

export async function elapsedMs(task: Task): Promise<number> {
  const start = performance.now();
  await task();
  return performance.now() - start;
}

/** Tasks a second. Those in flight at the end are waited for and counted, so a slow server loses none. */
export async function throughput(lanes: number, seconds: number, task: Task): Promise<number> {
  let count = 0;
  const counted: Task = () => (count++, task());
  const ms = await elapsedMs(() => inLanes(lanes, forSeconds(seconds), counted));
  return (count / ms) * 1000;
}

/** The milliseconds that each task took. What a lane does `between` tasks is not timed. */
export async function latencies(lanes: number, more: () => boolean, task: Task, between?: Task): Promise<number[]> {
  const taken: number[] = [];
  await inLanes(lanes, more, async () => {
    taken.push(await elapsedMs(task));
    await between?.();
  });
  return taken;
}
