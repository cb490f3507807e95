import { ConfigMaps, DaemonSets, Deployments, Secrets } from '../../../src/api/core.js';
import { isTrue } from '../../../src/objects/conditions.js';
import { MINUTE, SECOND } from '../clock.js';
import { Host, type JoinStage } from './host.js';
import { objectOf } from './manifests.js';

/** kubeadm's defaults. */
const TIMEOUT_MS: Partial<Record<JoinStage, number>> = { discovery: 5 * MINUTE, node: 5 * MINUTE };

function addOn(resource, name: string, image: string) {
  const spec = { template: { spec: { containers: [{ name, image }] } } };
  return objectOf(resource, { name, namespace: 'kube-system' }, { spec });
}

/** kubeadm runs once, promotes its own learner, needs its token twice, and gives up. */
export class KubeadmHost extends Host {
  override initialise(): void {
    super.initialise();
    this.uploadConfig();
    const { workload } = this.world;
    workload.create(addOn(DaemonSets, 'kube-proxy', `registry.k8s.io/kube-proxy:${this.version}`));
    workload.create(addOn(Deployments, 'coredns', 'registry.k8s.io/coredns/coredns:v1.12.0'));
  }

  protected override failToInitialise(): void {
    super.failToInitialise();
    if (this.defect === 'lateInit') this.uploadConfig();
  }

  private uploadConfig(): void {
    const { etcd, apiServer } = this.config.spec?.clusterConfiguration ?? {};
    const data = { ClusterConfiguration: JSON.stringify({ kubernetesVersion: this.version, etcd, apiServer }) };
    this.world.workload.create(objectOf(ConfigMaps, { name: 'kubeadm-config', namespace: 'kube-system' }, { data }));
  }

  protected async persist(stage: JoinStage): Promise<void> {
    const { clock } = this.world;
    // Its preflight check refuses a name whose Node is Ready.
    if (stage === 'discovery' && isTrue(this.earlierNode, 'Ready')) this.stage = undefined;
    const deadline = clock.now + (TIMEOUT_MS[stage] ?? 2 * MINUTE);
    while (this.stage && !this.attempt(stage)) {
      if (clock.now >= deadline) this.stage = undefined;
      await clock.sleep(clock.now < deadline - 100 * SECOND ? 6 * SECOND : 25 * SECOND);
    }
  }

  protected isAdmitted(): boolean {
    const token = this.config.spec?.joinConfiguration?.discovery?.bootstrapToken?.token;
    const { workload } = this.world;
    // Tokens work only once the init has all but ended.
    return Boolean(
      workload.get(DaemonSets, 'kube-proxy') && workload.get(Secrets, `bootstrap-token-${token?.split('.')[0]}`),
    );
  }
}
