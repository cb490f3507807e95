import { BackupPolicies, type BackupPolicy, type BackupStatus, BackupStatuses } from '../../src/api/backup.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import { type Covered, coverageOf } from '../../src/backup/standing.js';
import type { Informer } from '../../src/clients/kube/informer.js';
import { DISTROS } from '../../src/control-plane/distros/distros.js';
import type { Watching } from '../role.js';

/** The watcher's caches of what backups concern. It has every control plane, whoever runs it. */
export class BackupFleet {
  readonly policies: Informer<BackupPolicy>;
  readonly statuses: Informer<BackupStatus>;
  readonly kinds: Informer<ControlPlane>[];

  constructor({ informer }: Pick<Watching, 'informer'>) {
    this.policies = informer(BackupPolicies, {}, 'optional');
    this.statuses = informer(BackupStatuses, {}, 'optional');
    this.kinds = DISTROS.map(({ controlPlanes }) => informer(controlPlanes));
  }

  planes(namespace?: string): ControlPlane[] {
    return this.kinds.flatMap((kind) => kind.all(namespace));
  }

  /** The control plane that a BackupStatus is about. */
  ownerOf({ metadata: { namespace, ownerReferences: [owner] = [] } }: BackupStatus): ControlPlane | undefined {
    const found = this.kinds.map((kind) => owner && kind.get({ namespace, name: owner.name }));
    return found.find((plane) => plane && plane.metadata.uid === owner?.uid);
  }

  coverage(plane: ControlPlane): Covered | undefined {
    return coverageOf(plane, this.policies.all(plane.metadata.namespace), (key) => this.statuses.get(key));
  }

  covered(namespace?: string): Covered[] {
    return this.planes(namespace).flatMap((plane) => this.coverage(plane) ?? []);
  }
}
