import { BOOT_NAMESPACE, KubeOneAnnotation, osmNames, SYSTEM_NAMESPACE } from '../api/kubeone.js';
import { annotationOf } from '../api/objects.js';
import type { Finding } from './answer.js';
import { bakedKubeconfig, filesInStage } from './boot-data.js';
import type { Pool } from './pool.js';
import { expiryOf, standingOf, tokenIn } from './token.js';

// What operating-system-manager has left undone for a pool, or cannot do.

/** OSM replaces profiles of these names, in its own namespace, with the ones that it ships. */
const STOCK = /^osp-(ubuntu|flatcar|flatcar-cloud-init|rhel|rockylinux|amzn2|centos|sles)$/;

/** Why a reconcile by OSM would leave the pool without a working token. Nudging it is then of no use. */
export function obstaclesTo(pool: Pool, now: number): Finding[] {
  return [profileObstacle(pool), tokenObstacle(pool, now)].filter((finding) => finding !== undefined);
}

function profileObstacle({ deployment, profile }: Pool): Finding | undefined {
  const name = annotationOf(deployment, KubeOneAnnotation.profile);
  if (!name) {
    const message = `OSM ignores the pool, which names no profile. Set its annotation ${KubeOneAnnotation.profile}.`;
    return { reason: 'ProfileMissing', message };
  }
  if (!profile)
    return { reason: 'ProfileMissing', message: `OSM stops at profile ${name}, which is missing. Restore it.` };
  const { operatingSystem, cloudProvider } = deployment.spec?.template?.spec?.providerSpec?.value ?? {};
  const { osName, supportedCloudProviders = [] } = profile.spec;
  if (osName === operatingSystem && supportedCloudProviders.some(({ name }) => name === cloudProvider))
    return undefined;
  const message = `OSM stops at profile ${name}, which is not for ${operatingSystem} on ${cloudProvider}. Name one that is.`;
  return { reason: 'ProfileUnfit', message };
}

function tokenObstacle({ labelled }: Pool, now: number): Finding | undefined {
  const [stored, second] = labelled;
  if (!stored) return undefined;
  const names = labelled.map(({ metadata }) => metadata.name).join(', ');
  if (second) {
    const message = `OSM stops while several Secrets in ${SYSTEM_NAMESPACE} have the pool's label: ${names}. Delete all but one.`;
    return { reason: 'DuplicateTokens', message };
  }
  const token = tokenIn(stored);
  if (token && expiryOf(stored) !== undefined && standingOf(token, stored, now).state !== 'refused') return undefined;
  const message = `Secret ${SYSTEM_NAMESPACE}/${names} is damaged, and OSM neither renews nor replaces it. Delete it.`;
  return { reason: 'TokenDamaged', message };
}

/** machine-controller starts no server without current user data, and a server stops without its second stage. */
export function unrendered({ deployment, userData, provisioning, kubeconfig, offer }: Pool): string | undefined {
  const names = osmNames(deployment.metadata);
  const missing = (name: string): string => `Secret ${BOOT_NAMESPACE}/${name} is missing.`;
  if (!userData) return missing(names.userData);
  if (!provisioning) return missing(names.provisioning);
  if (!kubeconfig && offer.source === 'download') return missing(names.kubeconfig);
  const wanted = annotationOf(deployment, KubeOneAnnotation.revision) ?? '';
  if (wanted === (annotationOf(userData, KubeOneAnnotation.renderedRevision) ?? '')) return undefined;
  return `Secret ${BOOT_NAMESPACE}/${names.userData} was made for another revision of the pool.`;
}

export function outdated({ deployment, profile, config, provisioning, offer }: Pool): Finding[] {
  const findings: Finding[] = [];
  const template = bakedKubeconfig(
    filesInStage(profile?.spec.provisioningConfig ?? {}),
    '.BootstrapKubeconfigSecretName',
  );
  const bakes = template !== undefined;
  if (offer.source === 'inline') {
    const names = osmNames(deployment.metadata);
    const fix = bakes
      ? 'Bring the profile up to date first.'
      : `To have it made again, delete OperatingSystemConfig ${names.config} and Secret ${BOOT_NAMESPACE}/${names.provisioning}, and change a label of the pool.`;
    const message = `The token is baked into immutable config, so no later token reaches a node. ${fix}`;
    findings.push({ reason: 'TokenBaked', message });
  }
  if (!profile) return findings;

  const { name, namespace } = profile.metadata;
  const { version } = profile.spec;
  if (bakes) {
    const fix =
      STOCK.test(name) && namespace === SYSTEM_NAMESPACE
        ? 'Upgrade OSM, which replaces its stock profiles from v1.1.1 on.'
        : "It is a custom profile: make it download the kubelet's kubeconfig as the stock ones do, and raise its version.";
    const message = `Profile ${name} ${version} writes the token into the config. ${fix}`;
    findings.push({ reason: 'ProfileOutdated', message });
  }
  const [rendered] = [provisioning, config].flatMap(
    (part) => (part && annotationOf(part, KubeOneAnnotation.renderedVersion)) ?? [],
  );
  if (rendered !== undefined && rendered !== version) {
    const message = `The config was made from ${name} ${rendered}, which is now at ${version}. OSM makes it again at the pool's next change.`;
    findings.push({ reason: 'ConfigOutdated', message });
  }
  return findings;
}
