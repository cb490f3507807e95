import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { BackupStatuses } from '../../api/backup.js';
import type { Node } from '../../api/core.js';
import { type KubeadmControlPlane, KubeadmControlPlanes } from '../../api/kubeadm-control-plane.js';
import { Machines } from '../../api/machine.js';
import { Label } from '../../api/names.js';
import { Snapshot } from '../../api/snapshot.js';
import { PACE } from '../../backup/changes/follow.js';
import { isTrue } from '../../objects/conditions.js';
import { PACKAGE_ROOT } from '../../package-root.js';
import type { DevFolder } from './dev-folder.js';
import { isObserved, isSettled, progressOf } from './progress.js';

const CLUSTER = 'demo';
const PLANE = 'demo-control-plane';
const REPLICAS = 3;
const NEW_VERSION = 'v1.34.3';
const NOTES = { upgrade: 'before-the-upgrade', restore: 'after-the-snapshot' };
const CHAPTER_DEADLINE_MS = 8 * 60_000;

/** The example cluster is created, upgraded through its worker's death, and restored after losing quorum. A check that fails throws. */
export class Story {
  private lastProgress = '';

  constructor(
    private readonly dev: DevFolder,
    private readonly say: (line: string) => void,
  ) {}

  async tell(): Promise<void> {
    await this.firstAct();
    await this.secondAct();
  }

  async firstAct(): Promise<void> {
    await this.create();
    const note = await this.leaveNote(NOTES.upgrade);
    await this.upgradeThroughCrash();
    await this.check(NOTES.upgrade, note);
  }

  async secondAct(): Promise<void> {
    const note = await this.backUp();
    const machines = await this.dev.management.list(Machines, { labels: { [Label.controlPlane]: true } });
    for (const { metadata } of machines.slice(1)) {
      this.say(`quorate local power-off ${metadata.name}`);
      await this.dev.run('quorate', 'local', 'power-off', metadata.name);
    }
    this.say(`Two hosts of three are off, so etcd has lost its quorum: quorate restore ${CLUSTER} --yes`);
    await this.dev.show(
      (line) => this.say(`  ${line.replace(/^\S+Z {2}/, '')}`),
      'quorate',
      'restore',
      CLUSTER,
      '--yes',
    );
    await this.follow('the restored control plane to settle', isSettled);
    await this.check(NOTES.restore, note);
  }

  /** Resolves with a note that is in no snapshot, so that only continuous backup has it. */
  private async backUp(): Promise<string> {
    this.say('kubectl apply -f examples/backup-policy.yaml');
    await this.dev.run('kubectl', 'apply', '-f', join(PACKAGE_ROOT, 'examples', 'backup-policy.yaml'));
    await this.dev.until('the first backup', CHAPTER_DEADLINE_MS, async () => {
      const { last, chain } =
        (await this.dev.management.get(BackupStatuses, { namespace: 'default', name: CLUSTER }))?.status ?? {};
      return last?.chain !== undefined && last.chain === chain?.id;
    });
    const note = await this.leaveNote(NOTES.restore);
    await sleep(2 * PACE.flushMs);
    return note;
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

  private async leaveNote(configMap: string): Promise<string> {
    const note = randomUUID();
    this.say(`Writing ConfigMap ${configMap} in the cluster`);
    await this.inWorkload('create', 'configmap', configMap, `--from-literal=note=${note}`);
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

  private async check(configMap: string, note: string): Promise<void> {
    const listing = await this.inWorkload('get', 'nodes', '-l', Label.controlPlaneNode, '-o', 'json');
    const { items }: { items: Node[] } = JSON.parse(listing);
    const nodes = items.map(
      (node) => `${node.status?.nodeInfo?.kubeletVersion} ${isTrue(node, 'Ready') ? 'Ready' : 'NotReady'}`,
    );
    this.confirm('Nodes', nodes, Array(REPLICAS).fill(`${NEW_VERSION} Ready`));

    const { workload } = Snapshot.parse(JSON.parse(await this.dev.run('quorate', 'snapshot', PLANE, '-o', 'json')));
    const etcd = workload && 'objects' in workload ? workload.etcd : workload;
    if (!etcd || 'error' in etcd) throw new Error(`etcd could not be read: ${etcd?.error}`);
    const members = etcd.members.map(({ health, isLearner }) => `${health} ${isLearner ? 'learner' : 'voter'}`);
    this.confirm('etcd members', members, Array(REPLICAS).fill('healthy voter'));

    const found = await this.inWorkload('get', 'configmap', configMap, '-o', 'jsonpath={.data.note}');
    this.confirm(`ConfigMap ${configMap}`, [found], [note]);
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
