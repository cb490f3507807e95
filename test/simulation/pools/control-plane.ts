import { Clusters } from '../../../src/api/cluster.js';
import { KubeadmControlPlanes } from '../../../src/api/kubeadm-control-plane.js';
import { timestamp } from '../../../src/objects/conditions.js';
import { CLUSTER } from '../world/manifests.js';
import { FIRST_VERSION, PLANE } from './manifests.js';
import type { PoolWorld } from './world.js';

/** A running control plane, of which a pool sees only its object and the Cluster's status. */
export class ControlPlane {
  /** The oldest first. There are several during an upgrade. */
  versions = [FIRST_VERSION];

  constructor(private readonly world: PoolWorld) {
    this.report();
  }

  get version(): string {
    return this.versions[this.versions.length - 1];
  }

  upgrade(version: string, takesMs: number): void {
    const { management, clock } = this.world;
    this.versions.push(version);
    management.update(KubeadmControlPlanes, PLANE, { spec: { version } });
    this.report();
    clock.after(takesMs, () => {
      this.versions.shift();
      this.report();
    });
  }

  /** Writes status, as the cluster and control plane roles would. */
  report(): void {
    const { management, cluster, clock, restoring } = this.world;
    if (restoring || cluster?.spec.paused) return;
    const { versions } = this;
    management.update(KubeadmControlPlanes, PLANE, {
      status: {
        initialization: { controlPlaneInitialized: true },
        version: versions[0],
        versions: versions.map((version) => ({ version, replicas: versions.length > 1 ? 2 : 3 })),
      },
    });
    if (cluster?.status) return;
    const conditions = ['InfrastructureReady', 'ControlPlaneInitialized'].map((type) => ({
      type,
      status: 'True',
      reason: type,
      lastTransitionTime: timestamp(clock.now),
    }));
    const initialization = { controlPlaneInitialized: true, infrastructureProvisioned: true };
    management.update(Clusters, CLUSTER, { status: { initialization, conditions } });
  }
}
