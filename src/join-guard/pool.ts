import type { Secret } from '../api/core.js';
import {
  type KubeOneDeployment,
  type KubeOneMachine,
  type OsConfig,
  type OsProfile,
  osmNames,
} from '../api/kubeone.js';
import type { KubeObject } from '../api/meta.js';
import { isDeleting } from '../api/objects.js';
import type { GuardLabel } from '../api/temporal/join-guard.js';
import { secretText } from '../clients/kube/secret-data.js';
import { bakedKubeconfig, type Credential, credentialIn, filesInStage, filesInUserData } from './boot-data.js';

/** What OSM has made for a MachineDeployment. A part is undefined only when the API server said that it is not there. */
export interface Rendered {
  deployment: KubeOneDeployment;
  config?: OsConfig;
  userData?: Secret;
  provisioning?: Secret;
  kubeconfig?: Secret;
}

/** A KubeOne pool, read whole. It holds secrets, and never leaves the process. */
export interface Pool extends Rendered {
  profile?: OsProfile;
  machines: KubeOneMachine[];
  /** The Secrets that OSM takes for this pool's token. */
  labelled: Secret[];
  offer: Offer;
  /** The Secret that the offered token's ID names. */
  stored?: Secret;
}

/** What a new node's kubelet would present, and how the node comes by it. */
export interface Offer {
  source: 'download' | 'inline';
  credential: Credential;
}

export function offerOf({ deployment, config, provisioning, kubeconfig }: Rendered): Offer {
  // The node gets the Secret, and OSM keeps that even when the config that it came from is recreated by hand.
  const files =
    filesInUserData(secretText(provisioning, 'cloud-config') ?? '') ??
    (config && filesInStage(config.spec.provisioningConfig));
  if (provisioning && !files)
    throw new Error(`Secret ${provisioning.metadata.name} is neither cloud-config nor Ignition`);
  const baked = bakedKubeconfig(files ?? [], osmNames(deployment.metadata).kubeconfig);
  return baked === undefined
    ? { source: 'download', credential: credentialIn(secretText(kubeconfig, 'kubeconfig') ?? '') }
    : { source: 'inline', credential: credentialIn(baked) };
}

export function waitingIn({ machines }: Pool): KubeOneMachine[] {
  return machines.filter((machine) => !machine.status?.nodeRef && !isDeleting(machine));
}

export function createdAt({ metadata }: KubeObject): number {
  return Date.parse(metadata.creationTimestamp ?? '');
}

/** One of the guard's own times, in milliseconds. */
export function markOf({ deployment }: Pool, label: (typeof GuardLabel)[keyof typeof GuardLabel]): number | undefined {
  const seconds = deployment.metadata.labels?.[label] ?? '';
  return /^\d{1,10}$/.test(seconds) ? Number(seconds) * 1000 : undefined;
}
