// A keyed digest cannot be compared with a value in a manifest, so the value is taken to be the same.
import type { ControlPlane } from '../../api/control-plane.js';
import type { Snapshot } from '../../api/snapshot.js';
import { isRecord } from '../../objects/compare.js';
import { kubeadmConfigMap, storedConfiguration } from '../distros/kubeadm/config-map.js';
import { withoutSecrets } from '../observe/export.js';
import { hashesIn, replacing } from '../observe/hashes.js';
import { observe } from '../observe/observation.js';

/** The manifest with the snapshot's digests in the place of its own values, and the paths of those. */
export function assumeUnchanged(present: Snapshot, manifest: ControlPlane): { plane: ControlPlane; fields: string[] } {
  if (present.digests !== 'keyed') return { plane: manifest, fields: [] };
  const { status: _, ...declared } = manifest;
  const [wanted] = withoutSecrets({ ...present, management: [declared], workload: undefined }).management;
  const known = specsIn(present);
  const hashes = hashesIn([wanted, known]);
  const outline = (text: string): string => replacing(text, hashes, () => '#');
  const fields: string[] = [];

  function assumed(value: unknown, others: unknown[], path: string): unknown {
    if (typeof value === 'string') {
      const twin = others.find((other) => typeof other === 'string' && outline(other) === outline(value));
      if (twin !== undefined && twin !== value) fields.push(path.slice(1));
      return twin ?? value;
    }
    if (Array.isArray(value)) {
      const lists = others.filter(Array.isArray);
      const likeliest = [...lists.filter(({ length }) => length === value.length), ...lists];
      const at = (index: number): unknown[] => likeliest.map((list) => counterpart(value, index, list));
      return value.map((item, index) => assumed(item, at(index), `${path}[${index}]`));
    }
    if (!isRecord(value)) return value;
    const at = (key: string): unknown[] => others.filter(isRecord).map((other) => other[key]);
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, assumed(item, at(key), `${path}.${key}`)]),
    );
  }
  return { plane: assumed(wanted, known, '') as ControlPlane, fields };
}

/** A manifest may also go back to what a Machine has, or take in a hand edit of kubeadm-config. */
function specsIn(present: Snapshot): unknown[] {
  const { plane, distro, replicas, workload } = observe(present);
  const configMap = workload.known ? kubeadmConfigMap(workload.value) : undefined;
  return [
    plane,
    ...replicas.map(({ machine, config }) => config && distro.asMadeFor(plane, machine, config)),
    { spec: { kubeadmConfigSpec: { clusterConfiguration: configMap && storedConfiguration(configMap) } } },
  ];
}

/** An argument or a user goes by its name, a file by its path, and any other item by its place. */
function counterpart(list: unknown[], index: number, other: unknown[]): unknown {
  const nameOf = (item: unknown): unknown => (isRecord(item) ? (item.name ?? item.path) : undefined);
  const hasSameName = (item: unknown): boolean => nameOf(item) === nameOf(list[index]);
  return other.filter(hasSameName)[list.slice(0, index).filter(hasSameName).length];
}
