import { isDeepStrictEqual } from 'node:util';
import { expect, onTestFinished } from 'vitest';
import { Clusters } from '../../../src/api/cluster.js';
import { Secrets } from '../../../src/api/core.js';
import { KubeadmControlPlanes } from '../../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../../src/api/machine.js';
import { Label, secretName } from '../../../src/api/names.js';
import { MachineDeployments } from '../../../src/api/pool.js';
import { Informer } from '../../../src/clients/kube/informer.js';
import { secretData, secretText } from '../../../src/clients/kube/secret-data.js';
import { conditionOf } from '../../../src/objects/conditions.js';
import { Relay } from '../workload/relay.js';
import { CLUSTER, type LiveCluster, SOON } from './cluster.js';

export const POOL = 'demo-workers';
const namespace = 'default';

/** The pool of `examples/workers.yaml`. */
export class LivePool {
  private looks = 0;

  constructor(private readonly live: LiveCluster) {}

  get() {
    return this.live.dev.management.get(MachineDeployments, { namespace, name: POOL });
  }

  machines() {
    return this.live.dev.management.list(Machines, { namespace, labels: { [Label.deploymentName]: POOL } });
  }

  /** Waits until the status says that all is well, checks that against the Nodes, and resolves with their names. */
  async settled(replicas: number): Promise<string[]> {
    const { live } = this;
    await live.until(`${replicas} workers`, async () => {
      const { metadata, status } = await this.get();
      const counts = [status?.replicas, status?.availableReplicas, status?.upToDateReplicas];
      return status?.observedGeneration === metadata.generation && counts.every((count) => count === replicas);
    });
    const names = (await this.machines()).map(({ metadata }) => metadata.name).sort();
    const { items } = JSON.parse(
      await live.inWorkload('get', 'nodes', '-l', `!${Label.controlPlaneNode}`, '-o', 'json'),
    );
    const nodes = items.map((node) => `${node.metadata.name} ${conditionOf(node, 'Ready').status}`);
    expect(nodes).toEqual(names.map((name) => `${name} True`));
    await expect
      .poll(() => live.kubectl('get', 'cluster', CLUSTER, '-o', 'jsonpath={.status.workers.readyReplicas}'), SOON)
      .toBe(String(replicas));
    return names;
  }

  /** Each different status that the pool, the control plane and the Cluster have from now until the test ends. */
  async recordStatuses() {
    const stopping = new AbortController();
    onTestFinished(() => stopping.abort());
    const options = {
      selection: { namespace },
      signal: stopping.signal,
      onError: (error) => void Promise.reject(error),
    };
    const [pool, plane, cluster] = [MachineDeployments, KubeadmControlPlanes, Clusters].map((resource) => {
      const statuses = [];
      new Informer(async () => this.live.dev.management, resource, options).onChange(({ object: { status } }) => {
        if (!isDeepStrictEqual(statuses.at(-1), status)) statuses.push(status);
      });
      return statuses;
    });
    await expect.poll(() => [pool, plane, cluster].every(({ length }) => length > 0), SOON).toBe(true);
    return { pool, plane, cluster };
  }

  /** Has each worker's workflow and the pool's observe, and waits until they have. */
  async lookAgain(): Promise<void> {
    const { live } = this;
    const since = new Date().toISOString();
    await live.kubectl('annotate', '--overwrite', 'machines', '--all', `example.com/look=${++this.looks}`);
    const query = `ExecutionStatus="Running" AND (WorkflowType="pool" OR WorkflowId STARTS_WITH "machine/${namespace}/${POOL}")`;
    const temporal = async (...args: string[]) =>
      JSON.parse(await live.dev.run('temporal', 'workflow', ...args, '-o', 'json'));
    const running = await temporal('list', '--query', query);
    expect(running.length).toBeGreaterThan(1);
    for (const { execution } of running)
      await live.until(`${execution.workflowId} to look`, async () => {
        const { events } = await temporal('show', '--workflow-id', execution.workflowId);
        return events.some((event) => event.activityTaskCompletedEventAttributes && event.eventTime > since);
      });
  }
}

/** Until the test ends, Quorate reaches the cluster through a relay that can be cut. Its machines do not. */
export async function relayed({ dev: { management } }: LiveCluster): Promise<Relay> {
  const key = { namespace, name: secretName(CLUSTER, 'kubeconfig') };
  const direct = secretText(await management.get(Secrets, key), 'value');
  const store = (value: string) => management.patch(Secrets, key, { data: secretData({ value }) });
  const [endpoint, port] = direct.match(/127\.0\.0\.1:(\d+)/);
  const relay = await Relay.listen();
  relay.targetPort = Number(port);
  relay.restore();
  await store(direct.replace(endpoint, relay.endpoint));
  onTestFinished(async () => {
    await store(direct);
    await relay.close();
  });
  return relay;
}
