import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { CLUSTER, SOON, storiesOnOneCluster } from '../support/live/cluster.js';
import { etcdMembers } from '../support/live/etcdctl.js';

const story = storiesOnOneCluster();

story('an upgrade is held after the current Machine, and resumed through Temporal', async (live) => {
  await live.demo.create();
  await live.settled({ replicas: 3, created: 3 });
  await live.edit({ version: 'v1.34.3' });
  await expect.poll(() => live.witness.machines.created, SOON).toHaveLength(4);
  await live.dev.run('quorate', 'hold', CLUSTER, '--reason', 'latency is up');

  expect(await live.held('Waiting', 'RolloutHeld')).toContain('latency is up');
  await sleep(15_000);
  expect((await live.machines()).map(({ spec }) => spec.version).sort()).toEqual(['v1.33.4', 'v1.33.4', 'v1.34.3']);
  expect((await etcdMembers(live.dir)).map(({ name }) => name).sort()).toEqual(await live.machineNames());
  await live.keptEveryWrite();

  const temporal = (...args: string[]) => live.dev.run('temporal', 'workflow', ...args);
  const query = 'QuorateState="Paused" AND ExecutionStatus="Running"';
  const [{ execution }] = JSON.parse(await temporal('list', '--query', query, '-o', 'json'));
  await temporal('update', 'execute', '--workflow-id', execution.workflowId, '--name', 'resume');
  await live.settled({ replicas: 3, created: 6 });
  await live.keptEveryWrite();
});
