const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1_000, m: 60_000, h: 3_600_000 };
const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)/gy;

/** The milliseconds in a duration as Kubernetes spells it, unless it is negative or none. */
export function durationMs(spelt: string): number | undefined {
  const text = spelt.replace(/^\+/, '');
  if (text === '0') return 0;
  if (text === '' || text.replace(PART, '') !== '') return undefined;
  const ms = [...text.matchAll(PART)].reduce(
    (sum, [, count, unit = '']) => sum + Number(count) * (UNIT_MS[unit] ?? 0),
    0,
  );
  // Go counts whole nanoseconds, so 4.35m is 261 s and not a hair less.
  return Math.round(ms * 1e6) / 1e6;
}
