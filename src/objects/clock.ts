/** More than any two clocks that are kept in time differ by. */
export const SKEW_MS = 60_000;

/** A record with such a time comes from a wrong clock, and must not hold anything up until then. */
export function isFuture(at: number, now: number): boolean {
  return at > now + SKEW_MS;
}
