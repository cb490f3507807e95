// What each form of `history` has in common: a part from Kubernetes, and one from Temporal that may be missing.
import type { TemporalTarget } from '../../../workers/temporal.js';
import type { Audit } from './step.js';
import { type Temporal, withTemporal } from './temporal.js';
import { paragraphs, retentionOf } from './text.js';

export interface Question {
  steps?: boolean;
  since: number;
}

export interface Trail {
  /** Every entry of the audit trails that were read, once and oldest first. */
  audit?: Audit[];
  /** What the trails no longer hold. */
  notes?: string[];
}

export interface Report<Known extends Trail, Recorded> {
  /** From Kubernetes. */
  known: Known;
  /** What of it could not be read. */
  warnings: string[];
  read(temporal: Temporal): Promise<Recorded>;
  lines(known: Known, recorded?: Recorded): string[];
}

export type Retained<Recorded> = Recorded & Pick<Temporal, 'retentionSeconds'>;

export function recordedFor<Recorded>(
  report: Report<Trail, Recorded>,
  target: TemporalTarget,
): Promise<Retained<Recorded>> {
  return withTemporal(target, async (temporal) => ({
    retentionSeconds: temporal.retentionSeconds,
    ...(await report.read(temporal)),
  }));
}

export function linesOf<Known extends Trail, Recorded>(
  report: Report<Known, Recorded>,
  known: Known,
  recorded?: Retained<Recorded>,
): string[] {
  const footer = [...(known.notes ?? []), ...(recorded ? [retentionOf(recorded.retentionSeconds)] : [])];
  return paragraphs(report.lines(known, recorded), footer);
}
