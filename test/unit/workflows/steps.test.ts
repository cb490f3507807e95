import { expect, test } from 'vitest';
import { INTENT_LIFE_MS, withAttempt } from '../../../src/api/temporal/decision.js';
import { runOperation } from '../../../workflows/control-plane/run.js';
import { STEP_POLICY } from '../../../workflows/engine/engine.js';

/** How long an idle workflow first sleeps, after housekeeping that succeeded in so long a time. */
async function sleepAfter(tookMs: number, answer: unknown = 'done') {
  const housekeeping = [{ name: 'updateKubeadmConfig', summary: 'Write kubeadm-config', prerequisite: false }];
  const sleeps = [];
  let now = 0;
  const engine = {
    now: () => now,
    historyIsLong: () => sleeps.length > 0,
    clearWakeUps() {},
    expected() {},
    sleepUntilWoken: async (_, ms) => void sleeps.push(ms),
    async run(name) {
      if (name === 'observe')
        return {
          ok: true,
          value: { next: { action: 'none', reason: '' }, housekeeping: housekeeping.splice(0), generation: 1 },
        };
      now += tookMs;
      return { ok: true, value: answer };
    },
  };
  await runOperation(engine, { namespace: 'default', name: 'edge', uid: 'uid' }, { attempts: {} });
  return sleeps;
}

test('an attempt that may have been given up is outwaited, even when its retry has succeeded', async () => {
  expect(await sleepAfter(STEP_POLICY.heartbeatTimeout)).toEqual([INTENT_LIFE_MS]);
  expect(await sleepAfter(100)).toEqual([undefined]);
});

test('a step that was only slow is not observed once more', async () => {
  const report = {
    result: 'done',
    decision: { next: { action: 'none', reason: '' }, housekeeping: [], generation: 1 },
  };
  expect(await sleepAfter(20_000, withAttempt(report, 1))).toEqual([undefined]);
  expect(await sleepAfter(20_000, withAttempt(report, 2))).toEqual([INTENT_LIFE_MS]);
});
