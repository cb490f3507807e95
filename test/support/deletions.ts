import { setMaxListeners } from 'node:events';
import { expect, onTestFinished, vi } from 'vitest';
import type { KubeObject } from '../../src/api/meta.js';
import { isDeleting } from '../../src/api/objects.js';
import type { Resource } from '../../src/api/resource.js';
import type { KubeClient } from '../../src/clients/kube/client.js';
import { Informer } from '../../src/clients/kube/informer.js';

export const isCredential = ({ kind, metadata }: KubeObject) =>
  kind === 'Secret' && /-(c?ca|etcd|proxy|sa|kubeconfig)$/.test(metadata.name);

/** Records when the deletion of each object began and ended, as resource versions: one etcd counts them for all kinds. */
export async function watchDeletions(kube: KubeClient, namespace: string, resources: Resource[]) {
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  onTestFinished(() => stopping.abort());
  const seen = new Map<unknown, { object: KubeObject; began?: number; ended?: number }>();
  const informers = resources.map((resource) => {
    const options = { selection: { namespace }, signal: stopping.signal, onError: console.error };
    const informer = new Informer(async () => kube, resource, options);
    informer.onChange(({ object, after }) => {
      const entry = seen.get(object.metadata.uid) ?? { object };
      seen.set(object.metadata.uid, entry);
      const version = Number(object.metadata.resourceVersion);
      if (!after || isDeleting(object)) entry.began ??= version;
      if (!after) entry.ended = version;
    });
    return informer;
  });
  await Promise.all(informers.map(({ tried }) => tried));
  const those = (test: (object: KubeObject) => boolean) => [...seen.values()].filter(({ object }) => test(object));

  return {
    /** Each group is gone before the deletion of anything in the next one begins. */
    async expectOrder(...groups: ((object: KubeObject) => boolean)[]) {
      await vi.waitFor(() => expect(groups.flatMap(those).filter(({ ended }) => !ended)).toEqual([]), 60_000);
      const spans = groups.map(those).flatMap((group) => {
        expect(group).not.toEqual([]);
        return [Math.min(...group.map(({ began }) => began ?? 0)), Math.max(...group.map(({ ended }) => ended ?? 0))];
      });
      expect(spans).toEqual(spans.toSorted((a, b) => a - b));
    },
  };
}

/** The objects that are there and not being deleted, by kind, name and UID. */
export async function standing(
  kube: KubeClient,
  namespace: string,
  resources: Resource[],
  test = (_: KubeObject) => true,
) {
  const objects = (await Promise.all(resources.map((resource) => kube.list(resource, { namespace })))).flat();
  return objects
    .filter((object) => test(object) && !isDeleting(object))
    .map(({ kind, metadata }) => `${kind} ${metadata.name} ${metadata.uid}`);
}
