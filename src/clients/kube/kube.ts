import type { KubeObject } from '../../api/meta.js';
import type { ProviderObject } from '../../api/provider.js';
import type { Resource } from '../../api/resource.js';

export interface Key {
  namespace?: string;
  name: string;
}

/** An object's key. Where it has a UID or a resource version, as metadata does, a write is conditional on them. */
export interface Target extends Key {
  uid?: string;
  resourceVersion?: string;
}

export interface Selection {
  namespace?: string;
  /** Label values by key; `true` asks only that the label is there, and a list for one of its values. */
  labels?: Record<string, string | string[] | true>;
  fields?: Record<string, string>;
  /** No real cluster has more than some dozens of these, so the limits on the answer are much lower. */
  few?: boolean;
}

/** A JSON merge patch: `null` removes a key, and a list is replaced whole. */
export type MergePatch = { metadata?: object; [key: string]: unknown };

export interface WriteOptions {
  subresource?: 'status';
  fieldManager?: string;
  /** A strategic merge patch, which merges the lists of Kubernetes' own kinds by their keys. */
  strategic?: boolean;
  /** A patch is admitted and answered, but not stored. */
  dryRun?: boolean;
}

export interface ProviderResource extends Resource<ProviderObject> {
  contract: 'v1beta1' | 'v1beta2';
}

/**
 * A Kubernetes API. Reads are never cached, and objects are plain JSON that the server has validated.
 * Only a definite "not found" comes back as a value; every other failure is thrown.
 */
export interface Kube {
  get<T extends KubeObject>(resource: Resource<T>, key: Key): Promise<T | undefined>;
  list<T extends KubeObject>(resource: Resource<T>, selection?: Selection): Promise<T[]>;
  create<T extends KubeObject>(resource: Resource<T>, object: T, options?: WriteOptions): Promise<T>;
  patch<T extends KubeObject>(
    resource: Resource<T>,
    target: Target,
    patch: MergePatch,
    options?: WriteOptions,
  ): Promise<T>;
  /** An object that is already gone counts as deleted. */
  delete(resource: Resource, target: Target): Promise<void>;
  /** Asks the Eviction API, which answers 429 while a disruption budget forbids it. */
  evict(pod: Target, gracePeriodSeconds?: number): Promise<void>;
  /** Where a provider's kind is served, by the contract label of its CRD; undefined when it is not installed. */
  resolve(kind: { apiGroup: string; kind: string }): Promise<ProviderResource | undefined>;
}

/** Whatever answers reads, which may be a cache. */
export type Reader = Pick<Kube, 'get' | 'list' | 'resolve'>;

/** The API server answered, with an error. */
export class KubeError extends Error {
  override name = 'KubeError';

  constructor(
    readonly status: number,
    readonly reason: string,
    message: string,
    /** How long the server asked to be left alone. */
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

/** A `catch` handler that turns one expected answer into `undefined`. */
export function ignoring(
  reason: 'NotFound' | 'AlreadyExists' | 'Conflict' | 'Forbidden',
): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof KubeError && error.reason === reason) return undefined;
    throw error;
  };
}
