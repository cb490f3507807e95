import coerce from 'semver/functions/coerce.js';
import satisfies from 'semver/functions/satisfies.js';
import { Deployments, type PodController } from '../../../api/core.js';
import type { ClusterConfiguration } from '../../../api/kubeadm-config.js';
import type { KubeObject } from '../../../api/meta.js';
import { Annotation } from '../../../api/names.js';
import { isA } from '../../../api/resource.js';
import type { WorkloadUpdate } from '../../model/model.js';
import { kubeadmConfigMap, rewrite, storedConfiguration } from './config-map.js';
import { imageOf, printImage, setImage } from './image.js';

/**
 * CoreDNS's own migration tables rewrite no Corefile between these releases. Checked against corefile-migration v1.0.34,
 * which ends at 1.14.6: check again when CoreDNS 1.15 appears.
 */
const SAME_COREFILE = '>=1.8.3 <1.15.0';

/** The image change that the spec asks for, or a sentence on why it is left to a person. */
export function coreDnsUpdate(spec: ClusterConfiguration, workload: KubeObject[]): WorkloadUpdate | string | undefined {
  const deployment = workload.find((object) => isA(Deployments, object));
  const image = deployment && imageOf(deployment, 'coredns');
  if (!image) return undefined;

  // kubeadm keeps CoreDNS in a folder of its own in the default registry, and in no other.
  const repository = (spec.dns?.imageRepository || spec.imageRepository || image.repository)
    .replace(/\/$/, '')
    .replace(/^registry\.k8s\.io$/, '$&/coredns');
  const wanted = { ...image, repository, tag: spec.dns?.imageTag || image.tag };
  if (printImage(wanted) === printImage(image)) return undefined;

  if (!wanted.tag)
    return `CoreDNS's image has no tag to look for in ${repository}. Set the image by hand, or set the annotation ${Annotation.skipCoreDns}.`;
  if (!keepsCorefile(image.tag, wanted.tag))
    return (
      `CoreDNS stays at ${image.tag}: its Corefile may need a migration for ${wanted.tag}, which Quorate does not have. ` +
      `Migrate the Corefile and set the image by hand, or set the annotation ${Annotation.skipCoreDns}.`
    );

  const configMap = kubeadmConfigMap(workload);
  const stored = configMap && storedConfiguration(configMap);
  return {
    name: 'updateCoreDns',
    // A digest of this text is stored as the change's identity, so rewording it would ask for approval again.
    summary: `Set CoreDNS's image to ${printImage(wanted)}`,
    writes: [
      ...(stored ? rewrite(configMap, { ...stored, dns: spec.dns }) : []),
      setImage(deployment, 'coredns', wanted, backToCorefile(deployment)),
    ],
  };
}

/** Upstream's controller mounts a copy while it migrates. If it was stopped then, CoreDNS would read that copy for ever. */
function backToCorefile({ spec }: PodController): object[] {
  return (spec.template.spec.volumes ?? []).flatMap(({ name, configMap }) => {
    if (configMap?.name !== 'coredns' || !configMap.items?.some(({ key }) => key === 'Corefile-backup')) return [];
    const items = configMap.items.map((item) => (item.key === 'Corefile-backup' ? { ...item, key: 'Corefile' } : item));
    return { name, configMap: { items } };
  });
}

/** A downgrade never does, since the Corefile may use an option that the older release lacks. */
function keepsCorefile(fromTag: string, toTag: string): boolean {
  if (fromTag === toTag) return true;
  const [from, to] = [coerce(fromTag), coerce(toTag)];
  if (!from || !to) return false;
  const order = from.compare(to);
  return order === 0 || (order < 0 && satisfies(from, SAME_COREFILE) && satisfies(to, SAME_COREFILE));
}
