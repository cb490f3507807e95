import { Secrets } from '../../api/core.js';
import {
  BOOT_NAMESPACE,
  KubeOneAnnotation,
  type KubeOneDeployment,
  KubeOneLabel,
  type KubeOneMachine,
  KubeOneMachines,
  KubeOneSets,
  OsConfigs,
  OsProfiles,
  osmNames,
  SYSTEM_NAMESPACE,
} from '../../api/kubeone.js';
import { annotationOf, isOwnedBy } from '../../api/objects.js';
import type { Kube } from '../../clients/kube/kube.js';
import { offerOf, type Pool } from '../pool.js';
import { tokenKey } from '../token.js';

/** It fails when any part cannot be read, since a part that is absent means something. */
export async function readPool(kube: Kube, deployment: KubeOneDeployment): Promise<Pool> {
  const names = osmNames(deployment.metadata);
  const profileName = annotationOf(deployment, KubeOneAnnotation.profile);
  const profileNamespace = annotationOf(deployment, KubeOneAnnotation.profileNamespace) || SYSTEM_NAMESPACE;
  const [profile, config, userData, provisioning, kubeconfig, labelled, machines] = await Promise.all([
    profileName ? kube.get(OsProfiles, { namespace: profileNamespace, name: profileName }) : undefined,
    kube.get(OsConfigs, { namespace: SYSTEM_NAMESPACE, name: names.config }),
    kube.get(Secrets, { namespace: BOOT_NAMESPACE, name: names.userData }),
    kube.get(Secrets, { namespace: BOOT_NAMESPACE, name: names.provisioning }),
    kube.get(Secrets, { namespace: BOOT_NAMESPACE, name: names.kubeconfig }),
    kube.list(Secrets, { namespace: SYSTEM_NAMESPACE, labels: { [KubeOneLabel.tokenOf]: names.tokenLabel } }),
    machinesOf(kube, deployment),
  ]);
  const rendered = { deployment, config, userData, provisioning, kubeconfig };
  const offer = offerOf(rendered);
  const stored = typeof offer.credential === 'object' ? await kube.get(Secrets, tokenKey(offer.credential)) : undefined;
  return { ...rendered, profile, machines, labelled, offer, stored };
}

/** By ownership, as machine-controller finds a Machine's boot data. Two pools' selectors may overlap. */
async function machinesOf(kube: Kube, deployment: KubeOneDeployment): Promise<KubeOneMachine[]> {
  const { namespace } = deployment.metadata;
  const [sets, machines] = await Promise.all([
    kube.list(KubeOneSets, { namespace }),
    kube.list(KubeOneMachines, { namespace }),
  ]);
  const own = sets.filter((set) => isOwnedBy(set, deployment));
  return machines.filter((machine) => own.some((set) => isOwnedBy(machine, set)));
}
