import type { z } from 'zod';
import type { KubeObject } from './meta.js';

/** A kind of object and where the API serves it. */
export interface Resource<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  schema: z.ZodType<T>;
}

export function namespaced<T extends KubeObject>(
  apiVersion: string,
  kind: string,
  schema: z.ZodType<T>,
  plural = `${kind.toLowerCase()}s`,
): Resource<T> {
  return { apiVersion, kind, plural, namespaced: true, schema };
}

export function clusterScoped<T extends KubeObject>(
  apiVersion: string,
  kind: string,
  schema: z.ZodType<T>,
): Resource<T> {
  return { ...namespaced(apiVersion, kind, schema), namespaced: false };
}

/** The API group, which is empty for the core group. */
export function groupOf({ apiVersion }: { apiVersion: string }): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

export function isA<T extends KubeObject>(resource: Resource<T>, object: KubeObject): object is T {
  if (object.kind !== resource.kind) return false;
  return object.apiVersion === resource.apiVersion || groupOf(object) === groupOf(resource);
}
