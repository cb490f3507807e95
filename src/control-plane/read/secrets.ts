import type { Secret } from '../../api/core.js';
import { Annotation, Label, secretName } from '../../api/names.js';
import { controllerOf } from '../../api/objects.js';
import { secretText } from '../../clients/kube/secret-data.js';
import { inspectKeyPair } from '../../clients/pki/inspect.js';
import { isAdminKubeconfig, readKubeconfig } from '../../clients/pki/kubeconfig.js';
import { memoize, memoizeByText } from '../../objects/compare.js';
import { timestamp } from '../../objects/conditions.js';

/** Every reconcile reads the same Secrets, and a key or a kubeconfig takes a millisecond to load. */
const inspected = memoizeByText<unknown>(50_000);

function once<T>(texts: unknown[], inspect: () => T): T {
  return inspected(texts.join(' '), inspect) as T;
}

/** The planner sees no Secret's value, so what it has to know of one is put beside it. */
export function inspectSecrets(cluster: string, secrets: Secret[]): Secret[] {
  const ca = secrets.find(({ metadata }) => metadata.name === secretName(cluster, 'ca'));
  return secrets.map((plain) => {
    const secret = withFindings(plain);
    const { metadata } = secret;
    // Only one that a restore may have left without its owner needs this.
    const ownerless = !controllerOf(secret) && metadata.labels?.[Label.clusterName] === cluster;
    const kubeconfig = ownerless && secretText(secret, 'value');
    if (!kubeconfig) return secret;
    const caCert = secretText(ca, 'tls.crt') ?? '';
    if (!once(['admin', cluster, kubeconfig, caCert], () => isAdminKubeconfig(kubeconfig, cluster, caCert)))
      return secret;
    const annotations = { ...metadata.annotations, [Annotation.adminKubeconfig]: 'true' };
    return { ...secret, metadata: { ...metadata, annotations } };
  });
}

const withFindings = memoize((secret: Secret): Secret => {
  const { notAfter, fault } = findingsOn(secret);
  const annotations = {
    ...secret.metadata.annotations,
    ...(notAfter && { [Annotation.notAfter]: timestamp(notAfter) }),
    ...(fault && { [Annotation.unusable]: fault }),
  };
  // An empty key is how a CA is supplied without one.
  const data = Object.fromEntries(Object.entries(secret.data ?? {}).filter(([, value]) => value !== ''));
  return { ...secret, metadata: { ...secret.metadata, annotations }, data };
});

function findingsOn(secret: Secret): ReturnType<typeof inspectKeyPair> {
  const kubeconfig = secretText(secret, 'value');
  if (kubeconfig) return once(['kubeconfig', kubeconfig], () => ({ notAfter: readKubeconfig(kubeconfig)?.notAfter }));
  const { 'tls.crt': cert, 'tls.key': key } = secret.data ?? {};
  if (!cert) return {};
  return once(['pair', cert, key], () =>
    inspectKeyPair(secretText(secret, 'tls.crt') ?? '', secretText(secret, 'tls.key')),
  );
}
