import { expect, test } from 'vitest';
import { Machines } from '../../../src/api/machine.js';
import { ClusterRestores } from '../../../src/api/restore.js';
import { restoreAmong } from '../../support/backup/management.js';
import { conditions, site } from '../../support/snapshot.js';

const off = { conditions: { InfrastructureReady: 'False PoweredOff' } };
const store = async () => ({ hasRun: async () => false, close() {} });

test.each([
  ['stays off', 'False PoweredOff', 'Fence'],
  ['is powered on', 'True', 'Failed'],
])('a host %s while the dead cluster is asked for the last time', async (_, state, phase) => {
  const asked = restoreAmong(
    site({ machines: [off, off, {}] }).management,
    { backup: 'b', fenceFirst: true },
    'r',
    store,
  );
  while ((await asked.advance()).next !== 'build');
  const recoveryPoint = { kubernetesVersion: asked.store.get(Machines, 'm1').spec.version };
  asked.store.update(ClusterRestores, 'r', { status: { phase: 'Seed', recoveryPoint } });
  let asks = 0;
  asked.ports.workloads.connect = async () => {
    if (++asks === 2)
      asked.store.update(Machines, 'm1', { status: { conditions: conditions({ InfrastructureReady: state }) } });
    throw new Error('no answer');
  };
  await asked.advance();
  expect([asks, asked.restore().status.phase]).toEqual([2, phase]);
});
