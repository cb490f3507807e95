import type { Secret } from '../../src/api/core.js';
import type { Machine } from '../../src/api/machine.js';
import { type SecretPurpose, secretName } from '../../src/api/names.js';
import { clusterNameOf } from '../../src/api/objects.js';
import { secretText } from '../../src/clients/kube/secret-data.js';
import { expiryOf } from '../../src/clients/pki/inspect.js';
import { readKubeconfig } from '../../src/clients/pki/kubeconfig.js';
import type { Group } from '../../src/control-plane/explain/summary.js';
import { memoize } from '../../src/objects/compare.js';
import type { Fleet } from '../watcher/fleet.js';
import type { Definition } from './gauges.js';
import type { Scraped } from './scraped.js';

export const CERTIFICATES = {
  ca: 'ca',
  cca: 'ca',
  etcd: 'ca',
  'peer-etcd': 'ca',
  proxy: 'ca',
  'apiserver-etcd-client': 'etcd-client',
  kubeconfig: 'kubeconfig',
} satisfies Partial<Record<SecretPurpose, string>>;

export interface Expiry {
  certificate: string;
  /** The Machine or the Secret. */
  object: string;
  notAfter: number;
}

export const CERTIFICATE_GAUGES: Definition<Scraped>[] = [
  {
    name: 'quorate_certificate_expiry_timestamp_seconds',
    help: 'When the certificate of a Machine, or in a Secret, expires',
    labels: ['certificate', 'object'],
    read: ({ group, machines, fleet }) =>
      expiriesOf(group, machines, fleet).map(({ notAfter, ...labels }) => [notAfter / 1000, labels]),
  },
];

/** The certificates of one control plane whose expiry is known. Of two entries for one, the later counts. */
function expiriesOf(group: Group, machines: Machine[], { secrets, polledExpiries }: Fleet): Expiry[] {
  const { namespace } = group.metadata;
  const cluster = clusterNameOf(group);
  const ofMachines = machines.map(({ metadata, status }) => ({
    certificate: 'machine',
    object: metadata.name,
    notAfter: Date.parse(status?.certificatesExpiryDate ?? ''),
  }));
  const ofSecrets = Object.entries(CERTIFICATES).flatMap(([purpose, certificate]) => {
    const secret = cluster && secrets?.get({ namespace, name: secretName(cluster, purpose as SecretPurpose) });
    return secret ? { certificate, object: secret.metadata.name, ...expiryIn(secret) } : [];
  });
  return [...ofMachines, ...ofSecrets, ...(polledExpiries?.(group, machines) ?? [])].filter(({ notAfter }) =>
    Number.isFinite(notAfter),
  );
}

export const expiryIn = memoize((secret: Secret): { notAfter: number } => {
  const kubeconfig = secretText(secret, 'value');
  try {
    return {
      notAfter: kubeconfig
        ? (readKubeconfig(kubeconfig)?.notAfter ?? NaN)
        : expiryOf(secretText(secret, 'tls.crt') ?? ''),
    };
  } catch {
    // One Secret that holds no certificate must not cost the whole scrape.
    return { notAfter: NaN };
  }
});
