import type { CaPhase } from '../../../api/ca.js';
import { secretName } from '../../../api/names.js';
import { listed } from '../../../api/text.js';
import { purposesIn } from '../../model/ca.js';
import { isGenerated } from '../../model/credentials.js';
import type { ControlPlaneState } from '../../model/model.js';

/** Why this phase does not begin. The command and the worker ask the same question. */
export function caRefusal(s: ControlPlaneState, phase: CaPhase): string | undefined {
  const { plane, distro, cluster } = s;
  if (!distro.caBundle)
    return `Quorate changes no CA of a ${plane.kind}: RKE2 keeps its CAs in etcd. Use rke2 certificate rotate-ca on a server`;
  if (!s.initialized) return 'the cluster is not initialised';
  const supplied = [...purposesIn(s, phase), 'kubeconfig' as const].filter((purpose) => {
    const secret = s.secret(purpose);
    return !secret || !isGenerated(s, secret) || (purpose !== 'kubeconfig' && secret.data?.['tls.key'] === undefined);
  });
  const names = listed(supplied.map((purpose) => secretName(cluster?.metadata.name ?? '', purpose)));
  if (names) return `Secret ${names} was supplied, or is missing. Whoever made it has to change it`;
  return phase === 'trust' || phase === 'sign' ? distro.caBundle.refusal(s.desired.bootstrapSpec('join')) : undefined;
}
