import { existsSync } from 'node:fs';
import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { folderName } from '../../../activities/local/object.js';
import { ConfigMaps, Secrets } from '../../../src/api/core.js';
import { LocalClusters, LocalMachines, LocalMachineTemplates } from '../../../src/api/local.js';
import type { KubeObject } from '../../../src/api/meta.js';
import { refOf } from '../../../src/api/objects.js';
import type { Resource } from '../../../src/api/resource.js';
import type { Kube } from '../../../src/clients/kube/kube.js';
import { IDENTITY_FILE } from '../../../src/local/guest/seed.js';
import { installCrds, standaloneResources } from '../../../src/standalone/crds/install.js';

export const KINDS: Resource[] = [...standaloneResources, LocalClusters, LocalMachines, LocalMachineTemplates];

/**
 * Copies a namespace's objects as `clusterctl move` does: owners first, each with a new UID and no status. No controller
 * may run meanwhile. `dir` is the local provider's.
 */
export async function move(source: Kube, target: Kube, namespace: string, dir: string): Promise<void> {
  await installCrds(target, KINDS);
  const left = new Map<KubeObject, Resource>();
  for (const resource of [...KINDS, Secrets, ConfigMaps])
    for (const object of await source.list(resource, { namespace })) left.set(object, resource);

  const copies = new Map<string, KubeObject>();
  const folders = new Map<string, string>();
  const isDue = ([{ metadata }]: [KubeObject, Resource]) =>
    (metadata.ownerReferences ?? []).every(({ uid }) => copies.has(uid));
  for (let next = [...left].find(isDue); next; next = [...left].find(isDue)) {
    const [object, resource] = next;
    const { name, labels, annotations, finalizers, uid } = object.metadata;
    const ownerReferences = object.metadata.ownerReferences?.map((owner) => ({
      ...owner,
      uid: copies.get(owner.uid).metadata.uid,
    }));
    const metadata = { namespace, name, labels, annotations, finalizers, ownerReferences };
    const { apiVersion, kind } = resource;
    const copy = await target.create(resource, { ...object, apiVersion, kind, metadata, status: undefined });
    copies.set(uid, copy);
    folders.set(folderName(refOf(object)), folderName(refOf(copy)));
    left.delete(object);
  }
  if (left.size > 0) throw new Error(`no owner for ${[...left.keys()].map(({ metadata }) => metadata.name)}`);
  await renameFolders(dir, folders);
}

/** A real provider finds its hosts again by their provider IDs. The local one names their folders by UID. */
async function renameFolders(dir: string, names: Map<string, string>): Promise<void> {
  for (const [before, after] of names) {
    for (const parent of ['hubs', 'machines'])
      if (existsSync(join(dir, parent, before))) await rename(join(dir, parent, before), join(dir, parent, after));
    const path = join(dir, 'machines', after, 'seed', IDENTITY_FILE);
    if (!existsSync(path)) continue;
    const identity = JSON.parse(await readFile(path, 'utf8'));
    await writeFile(path, JSON.stringify({ ...identity, hubId: names.get(identity.hubId) }));
  }
}
