import type { KubeObject } from '../../api/meta.js';
import { isA } from '../../api/resource.js';
import type { Distro } from '../model/model.js';
import { kubeadm } from './kubeadm/kubeadm.js';
import { rke2 } from './rke2/rke2.js';

export const DISTROS: readonly Distro[] = [kubeadm, rke2];

/** The distribution that serves an object, if it is a control plane. */
export function distroOf(object: KubeObject): Distro | undefined {
  return DISTROS.find((distro) => isA(distro.controlPlanes, object));
}
