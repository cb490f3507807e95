import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Node } from '../../api/core.js';
import { type KubeadmControlPlane, KubeadmControlPlanes } from '../../api/kubeadm-control-plane.js';
import { Snapshot } from '../../api/snapshot.js';
import { isTrue } from '../../objects/conditions.js';
import { PACKAGE_ROOT } from '../../package-root.js';
import type { DevProcess } from './dev-process.js';
import { isObserved, isSettled, progressOf } from './progress.js';

const CLUSTER = 'demo';
const PLANE = 'demo-control-plane';
const REPLICAS = 3;
const NEW_VERSION = 'v1.34.3';
const CONFIG_MAP = 'before-the-upgrade';
const CHAPTER_DEADLINE_MS = 8 * 60_000;

/** The example cluster is created and upgraded, and its worker is killed on the way. A check that fails throws. */
export class Story {
  private lastProgress = '';

  constructor(
    private readonly dev: DevProcess,
    private readonly say: (line: string) => void,
  ) {}

  async tell(): Promise<void> {
    await this.create();
    const note = await this.leaveNote();
    await this.upgradeThroughCrash();
    await this.check(note);
  }

  async create(): Promise<void> {
    this.say('kubectl apply -f examples/cluster.yaml');
    await this.dev.run('kubectl', 'apply', '-f', join(PACKAGE_ROOT, 'examples', 'cluster.yaml'));
    await this.follow('the control plane to come up', isSettled);
  }

  /** Tells each change in the control plane's progress, until it is `done`. */
  follow(what: string, done: (plane: KubeadmControlPlane) => boolean): Promise<KubeadmControlPlane> {
    return this.dev.until(what, CHAPTER_DEADLINE_MS, async () => {
      const plane = await this.dev.management.get(KubeadmControlPlanes, { namespace: 'default', name: PLANE });
      if (!plane) throw new Error(`${PLANE} is gone`);
      const progress = progressOf(plane);
      // The moment between one wait and the next is not worth printing.
      if (!this.lastProgress.startsWith(progress)) this.say(`  ${progress}`);
      this.lastProgress = progress;
      return done(plane) && plane;
    });
  }

  private async leaveNote(): Promise<string> {
    const note = randomUUID();
    this.say(`Writing ConfigMap ${CONFIG_MAP} in the new cluster`);
    await this.inWorkload('create', 'configmap', CONFIG_MAP, `--from-literal=note=${note}`);
    return note;
  }

  private async upgradeThroughCrash(): Promise<void> {
    const patch = JSON.stringify({ spec: { version: NEW_VERSION } });
    this.say(`kubectl patch kcp ${PLANE} --type merge -p '${patch}'`);
    await this.dev.run('kubectl', 'patch', 'kcp', PLANE, '--type', 'merge', '-p', patch);

    const midway = await this.follow(
      'the second new Machine',
      (plane) => isObserved(plane) && (plane.status?.upToDateReplicas ?? 0) >= 2,
    );
    if (!isTrue(midway, 'RollingOut')) throw new Error('the rollout ended before the worker could be killed');
    this.say('Killing the worker with SIGKILL, in the middle of the rollout');
    const { killed, started } = await this.dev.killWorker();
    this.say(`Worker ${killed} is dead, and worker ${started} takes over`);
    await this.follow('the rollout to end', isSettled);
  }

  private async check(note: string): Promise<void> {
    const { items }: { items: Node[] } = JSON.parse(await this.inWorkload('get', 'nodes', '-o', 'json'));
    const nodes = items.map(
      (node) => `${node.status?.nodeInfo?.kubeletVersion} ${isTrue(node, 'Ready') ? 'Ready' : 'NotReady'}`,
    );
    this.confirm('Nodes', nodes, Array(REPLICAS).fill(`${NEW_VERSION} Ready`));

    const { workload } = Snapshot.parse(JSON.parse(await this.dev.run('quorate', 'snapshot', PLANE, '-o', 'json')));
    const etcd = workload && 'objects' in workload ? workload.etcd : workload;
    if (!etcd || 'error' in etcd) throw new Error(`etcd could not be read: ${etcd?.error}`);
    const members = etcd.members.map(({ health, isLearner }) => `${health} ${isLearner ? 'learner' : 'voter'}`);
    this.confirm('etcd members', members, Array(REPLICAS).fill('healthy voter'));

    const found = await this.inWorkload('get', 'configmap', CONFIG_MAP, '-o', 'jsonpath={.data.note}');
    this.confirm(`ConfigMap ${CONFIG_MAP}`, [found], [note]);
  }

  private confirm(subject: string, found: string[], wanted: string[]): void {
    if (!isDeepStrictEqual(found, wanted))
      throw new Error(`${subject}: expected ${wanted.join(', ')}, but found ${found.join(', ') || 'none'}`);
    this.say(`ok  ${subject}: ${found.join(', ')}`);
  }

  private async inWorkload(...args: string[]): Promise<string> {
    return this.dev.run('kubectl', '--kubeconfig', await this.dev.kubeconfigOf(CLUSTER), ...args);
  }
}
