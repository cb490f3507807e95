// Reads that need not reach the API server. No change to Machines or members may rest on them.
import type { KubeObject } from '../../api/meta.js';
import type { Resource } from '../../api/resource.js';
import { type Key, KubeError, type Reader, type Selection } from './kube.js';

/** The watched objects of one kind. It may be behind, may have skipped versions, and may go back after a relist. */
export interface Cache {
  failure?: unknown;
  get(key: Key): KubeObject | undefined;
  all(namespace?: string): KubeObject[];
}

/** The answers to earlier reads, by request. */
export type Answers = Map<string, Promise<unknown>>;

/** Answers from the caches that there are. An object that a cache lacks may be new, so `api` is asked for it. */
export function throughCaches(api: Reader, cacheOf: (resource: Resource) => Cache | undefined): Reader {
  function usable(resource: Resource): Cache | undefined {
    const cache = cacheOf(resource);
    if (!cache?.failure) return cache;
    // The kind is not installed or may not be watched, and the caller knows what to make of that.
    if (cache.failure instanceof KubeError && [403, 404].includes(cache.failure.status)) return undefined;
    throw cache.failure;
  }
  return {
    get: async <T extends KubeObject>(resource: Resource<T>, key: Key) =>
      (usable(resource)?.get(key) as T | undefined) ?? api.get(resource, key),
    async list<T extends KubeObject>(resource: Resource<T>, selection: Selection = {}) {
      const cached = selection.fields ? undefined : usable(resource)?.all(selection.namespace);
      if (!cached) return api.list(resource, selection);
      // In the API server's order.
      const selected = cached.filter((object) => hasLabels(object, selection)) as T[];
      return selected.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
    },
    resolve: (kind) => api.resolve(kind),
  };
}

/** Makes each read of the chosen kinds once, and keeps its answer or its failure in `answers`. */
export function remembering(
  api: Reader,
  answers: Answers,
  chosen: (resource: Resource) => boolean = () => true,
): Reader {
  function once<T>(resource: Resource, what: Key | Selection | undefined, read: () => Promise<T>): Promise<T> {
    if (!chosen(resource)) return read();
    const request = `${resource.apiVersion} ${resource.kind} ${JSON.stringify(what)}`;
    if (!answers.has(request)) answers.set(request, read());
    return answers.get(request) as Promise<T>;
  }
  return {
    get: (resource, key) => once(resource, key, () => api.get(resource, key)),
    list: (resource, selection) => once(resource, selection, () => api.list(resource, selection)),
    resolve: (kind) => api.resolve(kind),
  };
}

function hasLabels({ metadata: { labels = {} } }: KubeObject, selection: Selection): boolean {
  return Object.entries(selection.labels ?? {}).every(([key, wanted]) => {
    const value = labels[key];
    return value !== undefined && (wanted === true || [wanted].flat().includes(value));
  });
}
