/**
 * Calls `run` after `ms` or more. The time is counted in ticks, which a busy process misses, so that its own delay is
 * not taken for a peer's silence. Returns what cancels it.
 */
export function afterTicks(ms: number, ticks: number, run: () => void): () => void {
  let left = ticks;
  const timer = setInterval(() => {
    if (--left > 0) return;
    clearInterval(timer);
    run();
  }, ms / ticks);
  return () => clearInterval(timer);
}
