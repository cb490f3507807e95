import { InvalidArgumentError } from 'commander';

const UNIT_MS: Record<string, number> = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000 };
const PART = /(\d+(?:\.\d+)?)(ms|s|m|h)/g;

/** A positive duration as Kubernetes' flags spell it, in milliseconds. */
export function parseDuration(text: string): number {
  const ms = [...text.matchAll(PART)].reduce(
    (sum, [, count, unit = '']) => sum + Number(count) * (UNIT_MS[unit] ?? 0),
    0,
  );
  if (text.replace(PART, '') !== '' || !(ms > 0))
    throw new InvalidArgumentError('Expected a duration such as 50s or 1m30s.');
  return ms;
}
