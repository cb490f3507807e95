import type { Secret } from '../../api/core.js';
import { Annotation, Label, secretName } from '../../api/names.js';
import { controllerOf } from '../../api/objects.js';
import { secretText } from '../../clients/kube/secret-data.js';
import { inspectKeyPair } from '../../clients/pki/inspect.js';
import { isAdminKubeconfig, readKubeconfig } from '../../clients/pki/kubeconfig.js';
import { digest, memoize } from '../../objects/compare.js';
import { timestamp } from '../../objects/conditions.js';

type Findings = ReturnType<typeof inspectKeyPair>;

/** Every reconcile reads the same four Secrets, and a key takes a millisecond to load. */
const inspected = new Map<string, Findings>();
const MAX_INSPECTED = 20_000;

/** The planner sees no Secret's value, so what it has to know of one is put beside it. */
export function inspectSecrets(cluster: string, secrets: Secret[]): Secret[] {
  const ca = secrets.find(({ metadata }) => metadata.name === secretName(cluster, 'ca'));
  return secrets.map((plain) => {
    const secret = withFindings(plain);
    const { metadata } = secret;
    // Only one that a restore may have left without its owner needs this.
    const ownerless = !controllerOf(secret) && metadata.labels?.[Label.clusterName] === cluster;
    const kubeconfig = ownerless && secretText(secret, 'value');
    if (!kubeconfig || !isAdminKubeconfig(kubeconfig, cluster, secretText(ca, 'tls.crt') ?? '')) return secret;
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

function findingsOn(secret: Secret): Findings {
  const kubeconfig = secretText(secret, 'value');
  if (kubeconfig) return { notAfter: readKubeconfig(kubeconfig)?.notAfter };
  const { 'tls.crt': cert, 'tls.key': key } = secret.data ?? {};
  if (!cert) return {};
  const id = digest(`${cert} ${key}`);
  const findings =
    inspected.get(id) ?? inspectKeyPair(secretText(secret, 'tls.crt') ?? '', secretText(secret, 'tls.key'));
  if (inspected.size >= MAX_INSPECTED) inspected.clear();
  inspected.set(id, findings);
  return findings;
}
