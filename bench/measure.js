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
