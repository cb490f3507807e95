import { InvalidArgumentError } from 'commander';
import { durationMs } from '../api/duration.js';

/** A positive duration as Kubernetes' flags spell it, in milliseconds. */
export function parseDuration(text: string): number {
  const ms = durationMs(text);
  if (!ms) throw new InvalidArgumentError('Expected a duration such as 50s or 1m30s.');
  return ms;
}
