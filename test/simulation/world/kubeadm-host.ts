import { ConfigMaps, Secrets } from '../../../src/api/core.js';
import { MINUTE, SECOND } from '../clock.js';
import { Host, type JoinStage } from './host.js';
import { objectOf } from './manifests.js';

/** kubeadm's defaults. */
const TIMEOUT_MS: Partial<Record<JoinStage, number>> = { discovery: 5 * MINUTE, node: 5 * MINUTE };

/** kubeadm runs once, promotes its own learner, needs its token twice, and gives up. */
export class KubeadmHost extends Host {
  override initialise(): void {
    super.initialise();
    const { workload } = this.world;
    const configuration = { kubernetesVersion: this.version, etcd: this.config.spec?.clusterConfiguration?.etcd };
    const data = { ClusterConfiguration: JSON.stringify(configuration) };
    workload.delete(ConfigMaps, { name: 'kubeadm-config' });
    workload.create(objectOf(ConfigMaps, { name: 'kubeadm-config', namespace: 'kube-system' }, { data }));
  }

  protected async persist(stage: JoinStage): Promise<void> {
    const { clock } = this.world;
    const deadline = clock.now + (TIMEOUT_MS[stage] ?? 2 * MINUTE);
    while (this.stage && !this.attempt(stage)) {
      if (clock.now >= deadline) this.stage = undefined;
      await clock.sleep(clock.now < deadline - 100 * SECOND ? 6 * SECOND : 25 * SECOND);
    }
  }

  protected isAdmitted(): boolean {
    const token = this.config.spec?.joinConfiguration?.discovery?.bootstrapToken?.token;
    return this.world.workload.get(Secrets, `bootstrap-token-${token?.split('.')[0]}`) !== undefined;
  }
}
