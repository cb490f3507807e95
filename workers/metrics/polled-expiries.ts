// Certificates that no watch shows: those in a Secret without the cluster's label, and those that are renewed on a host.
import { causeOf } from '../../src/api/cause.js';
import type { Cluster } from '../../src/api/cluster.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import { type Secret, Secrets } from '../../src/api/core.js';
import type { Machine } from '../../src/api/machine.js';
import type { KubeObject } from '../../src/api/meta.js';
import { secretName } from '../../src/api/names.js';
import { clusterNameOf, refOf } from '../../src/api/objects.js';
import type { Informer } from '../../src/clients/kube/informer.js';
import type { Distro } from '../../src/control-plane/model/model.js';
import type { Watching } from '../role.js';
import type { Fleet } from '../watcher/fleet.js';
import { CERTIFICATES, type Expiry, expiryIn } from './certificates.js';

const AGAIN_MS = { read: 60 * 60_000, failed: 5 * 60_000 };
/** A recorded expiry is checked once it is this near, since a person may have renewed the certificates on the host. */
const RENEWED_BY_HAND_MS = 30 * 86_400_000;
const AT_ONCE = 4;

interface Caches {
  planes: Pick<Informer<ControlPlane>, 'get' | 'onChange'>;
  clusters: Pick<Informer<Cluster>, 'get'>;
  secrets: Pick<Informer<Secret>, 'get'>;
}

interface Source extends Omit<Expiry, 'notAfter'> {
  read(): Promise<number>;
}

interface Reading {
  notAfter: number;
  dueAt: number;
}

/** A scrape gets the last readings at once, and starts those that are due. A failed one leaves the last standing. */
export function pollExpiries(
  { management, workloads, log }: Pick<Watching, 'management' | 'workloads' | 'log'>,
  distro: Distro,
  { planes, clusters, secrets }: Caches,
  now = Date.now,
): NonNullable<Fleet['polledExpiries']> {
  /** By the control plane's UID, and then by certificate and object. */
  const readings = new Map<string | undefined, Map<string, Reading>>();
  const lanes = Array.from({ length: AT_ONCE }, () => Promise.resolve());
  planes.onChange(({ object, after }) => void (after || readings.delete(object.metadata.uid)));

  function sourcesOf(plane: ControlPlane, machines: Machine[]): Source[] {
    const { namespace } = plane.metadata;
    const cluster = clusters.get({ namespace, name: clusterNameOf(plane) ?? '' });
    if (!cluster) return [];
    const desired = distro.resolveSpec(plane);
    const purposes = [...desired.secrets.map(({ purpose }) => purpose), 'kubeconfig' as const];
    const unwatched = purposes.flatMap((purpose): Source[] => {
      const key = { namespace, name: secretName(cluster.metadata.name, purpose) };
      if (purpose === 'sa' || secrets.get(key)) return [];
      const read = async (): Promise<number> => {
        const secret = await management.get(Secrets, key);
        return secret ? expiryIn(secret).notAfter : NaN;
      };
      return [{ certificate: CERTIFICATES[purpose], object: key.name, read }];
    });
    const port =
      distro.renewingPort ?? distro.apiServerPort?.({ ...plane, spec: desired.bootstrapSpec('join') } as KubeObject);
    const hosts = machines.flatMap(({ metadata, status }): Source[] => {
      const node = status?.nodeRef?.name;
      const recorded = Date.parse(status?.certificatesExpiryDate ?? '');
      if (!port || !node || !(recorded ? recorded < now() + RENEWED_BY_HAND_MS : distro.renewingPort)) return [];
      const read = async (): Promise<number> => (await workloads.connect(refOf(cluster))).apiServerExpiry(node, port);
      return [{ certificate: 'machine', object: metadata.name, read }];
    });
    return [...unwatched, ...hosts];
  }

  async function refresh(reading: Reading, { read, object }: Source): Promise<void> {
    try {
      reading.notAfter = await read();
      reading.dueAt = now() + (reading.notAfter ? AGAIN_MS.read : AGAIN_MS.failed);
    } catch (error) {
      log.debug({ object, cause: causeOf(error) }, "a certificate's expiry could not be read");
      reading.dueAt = now() + AGAIN_MS.failed;
    }
  }

  return ({ metadata }, machines) => {
    const plane = planes.get(metadata);
    if (!plane) return [];
    const [earlier, present] = [readings.get(metadata.uid), new Map<string, Reading>()];
    readings.set(metadata.uid, present);
    return sourcesOf(plane, machines).map((source) => {
      const { certificate, object } = source;
      const reading = earlier?.get(`${certificate}/${object}`) ?? { notAfter: NaN, dueAt: 0 };
      present.set(`${certificate}/${object}`, reading);
      if (reading.dueAt <= now()) {
        reading.dueAt = Infinity;
        lanes.push(Promise.resolve(lanes.shift()).then(() => refresh(reading, source)));
      }
      return { certificate, object, notAfter: reading.notAfter };
    });
  };
}
