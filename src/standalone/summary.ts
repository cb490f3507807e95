import type { Condition, ConditionGate } from '../api/meta.js';
import { type DesiredCondition, newCondition } from '../objects/conditions.js';

/** True when every gate is passed, False when one is failed, and otherwise Unknown. The message names those in the way. */
export function summarize(type: string, gates: ConditionGate[], conditions: Condition[]): DesiredCondition {
  const obstacles = gates.flatMap(({ conditionType, polarity }) => {
    const { status = 'Unknown', message, reason } = conditions.find((one) => one.type === conditionType) ?? {};
    if (status === (polarity === 'Negative' ? 'False' : 'True')) return [];
    return [{ status, line: `* ${conditionType}: ${message || reason || 'Not reported yet'}` }];
  });
  if (obstacles.length === 0) return newCondition(type, true, type);
  const message = obstacles.map(({ line }) => line).join('\n');
  return obstacles.some(({ status }) => status !== 'Unknown')
    ? newCondition(type, false, `Not${type}`, message)
    : newCondition(type, undefined, `${type}Unknown`, message);
}
