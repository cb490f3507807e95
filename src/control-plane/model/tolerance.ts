import type { Condition } from '../../api/meta.js';
import type { Tolerance } from '../../api/temporal/standing.js';
import { type DesiredCondition, newCondition } from '../../objects/conditions.js';

export const FAULT_TOLERANT = 'FaultTolerant';

export function toleranceOf({ alive, voters }: Pick<Tolerance, 'alive' | 'voters'>): Tolerance {
  return { voters, alive, canLose: Math.max(0, alive - Math.floor(voters / 2) - 1) };
}

/** A quorum is proven by a read, and may hold although too few voters were reachable. */
export function toleranceSentence({ alive, voters, canLose }: Tolerance, quorate = alive > voters / 2): string {
  const margin =
    alive > voters / 2
      ? `it can lose ${canLose === 0 ? 'none' : `${canLose} more`}`
      : quorate
        ? 'a quorum holds, with an unknown margin'
        : 'there is no quorum';
  return `${alive} of ${voters} etcd voters alive: ${margin}`;
}

export function toleranceCondition(tolerance: Tolerance, quorate: boolean): DesiredCondition {
  const tolerant = tolerance.canLose > 0;
  return newCondition(
    FAULT_TOLERANT,
    tolerant,
    tolerant ? FAULT_TOLERANT : 'NoMargin',
    toleranceSentence(tolerance, quorate),
  );
}

/** The figures in that condition, for those who have only the status. Upstream's CRD has no field for them. */
export function toleranceIn(condition: Condition | undefined): Tolerance | undefined {
  const [, alive, voters] = condition?.message?.match(/^(\d+) of (\d+) etcd voters/) ?? [];
  return voters === undefined ? undefined : toleranceOf({ alive: Number(alive), voters: Number(voters) });
}
