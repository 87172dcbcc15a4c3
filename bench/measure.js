/** CPU milliseconds that this process has used, on all its threads: garbage collection and compilation count. */
export function cpuNow() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

export async function cpuOf(work) {
  const start = cpuNow();
  await work();
  return cpuNow() - start;
}

/** How long each library gets to warm up in, and then to be measured in: milliseconds of CPU. */
export const WARM_UP_MS = 1500;
export const MEASURE_MS = 800;

/** Repeats `work` for that much CPU time, or `count` times if that comes first, and returns the CPU milliseconds of one. */
export async function cpuOfEach(work, budgetMs, count = Infinity) {
  const began = cpuNow();
  const wallBegan = performance.now();
  let made = 0;
  // Reading the CPU clock is a system call, so the cheap wall clock says when it is worth a look.
  while (made < count && (performance.now() - wallBegan < budgetMs || cpuNow() - began < budgetMs)) {
    await work();
    made++;
  }
  // Work that a library put off until after its result is still its cost.
  await new Promise(setImmediate);
  return (cpuNow() - began) / made;
}

/** Milliseconds by the clock. */
export async function msOf(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The median of some rounds by the clock, after others to warm up. `work` gets the number of its round. */
export async function medianMs(work, rounds, warmUps = 0) {
  const samples = [];
  for (let round = 0; round < warmUps + rounds; round++) samples.push(await msOf(() => work(round)));
  return median(samples.slice(warmUps));
}

/** Bytes that are still reachable, buffers included. */
export async function liveBytes() {
  const [{ setFlagsFromString }, { runInNewContext }] = await Promise.all([import('node:v8'), import('node:vm')]);
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  // Finalizers run between turns of the event loop, and free more for the next collection.
  for (let pass = 0; pass < 3; pass++) {
    await new Promise(setImmediate);
    collect();
  }
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * CPU milliseconds of the job that `make` gives for a size, and for ten times that size. Ten of the small one and one
 * of the large take turns, so that both meet the same noise.
 */
export async function growth(size, make) {
  const [small, large] = [await make(size), await make(10 * size)];
  const tenSmall = async () => {
    for (let count = 0; count < 10; count++) await small();
  };
  await large();
  const samples = [];
  for (let round = 0; round < 7; round++) samples.push([(await cpuOf(tenSmall)) / 10, await cpuOf(large)]);
  return [0, 1].map((column) => median(samples.map((sample) => sample[column])));
}
