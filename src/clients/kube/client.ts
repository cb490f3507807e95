import { Pods } from '../../api/core.js';
import type { KubeObject } from '../../api/meta.js';
import type { Resource } from '../../api/resource.js';
import type { Access } from './access.js';
import { ContractResolver } from './contract.js';
import { objectsOf } from './json-stream.js';
import {
  ignoring,
  type Key,
  type Kube,
  KubeError,
  type MergePatch,
  type ProviderResource,
  type Selection,
  type Target,
  type WriteOptions,
} from './kube.js';
import { LIMITS, type Limits, Meter, TooLarge } from './limits.js';
import { refusal } from './refusal.js';
import { NoAnswer, type Request, Transport } from './transport.js';
import { isAdmissionDenial, unquoted } from './unquote.js';

/** A busy API server takes seconds over 500 custom objects. So pages begin small, and grow while they come quickly. */
const PAGE = { least: 50, first: 100, most: 500, quickMs: 500, slowMs: 1_500, retries: 3 };
/** The statuses of a body that could not be decoded, is invalid, or broke a webhook. */
const QUOTING = [400, 422, 500];

export interface Listing<T> {
  items: T[];
  resourceVersion: string;
}

interface Page<T> {
  items?: T[];
  metadata: { continue?: string; resourceVersion: string };
}

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

export class KubeClient implements Kube {
  readonly transport: Transport;
  private readonly contracts: ContractResolver;

  constructor(
    access: Access,
    private readonly limits: Limits = LIMITS.workload,
  ) {
    this.transport = new Transport(access);
    this.contracts = new ContractResolver(this.transport);
  }

  get<T extends KubeObject>(resource: Resource<T>, key: Key): Promise<T | undefined> {
    return this.transport.json<T>({ path: pathOf(resource, key) }).catch(ignoring('NotFound'));
  }

  async list<T extends KubeObject>(resource: Resource<T>, selection: Selection = {}): Promise<T[]> {
    return (await this.listing(resource, selection)).items;
  }

  /**
   * `selector` is a label selector as a person wrote it, and takes the place of the selection's labels. A list that
   * `persists` asks again for a page that has not come in time.
   */
  async listing<T extends KubeObject>(
    resource: Resource<T>,
    selection: Selection,
    { selector, persists }: { selector?: string; persists?: boolean } = {},
  ): Promise<Listing<T>> {
    const { apiVersion, kind } = resource;
    const limits = this.limitsOn(selection);
    const what = `the list of ${resource.plural} from ${this.transport.server}`;
    const meter = new Meter(what, limits.bytes);
    const path = pathOf(resource, selection);
    const query = { ...selectors(selection), ...(selector && { labelSelector: selector }) };
    const items: T[] = [];
    let [next, endBy]: [string | undefined, number | undefined] = [undefined, undefined];
    let size = selection.few ? PAGE.most : PAGE.first;
    const ask = (retries: number): Promise<Page<T>> =>
      this.transport
        .json<Page<T>>({ path, query: { ...query, limit: String(size), continue: next } }, meter)
        .catch((error: unknown) => {
          // To begin again would waste the pages that have come, on a server that is short of time.
          if (!(error instanceof NoAnswer && retries > 0)) throw error;
          size = PAGE.least;
          return ask(retries - 1);
        });
    for (let pages = 1; ; pages++) {
      const askedAt = Date.now();
      const page = await ask(persists ? PAGE.retries : 0);
      const ms = Date.now() - askedAt;
      if (ms < PAGE.quickMs) size = Math.min(PAGE.most, size * 2);
      else if (ms > PAGE.slowMs) size = Math.max(PAGE.least, Math.floor(size / 2));
      if (items.length + (page.items?.length ?? 0) > limits.items)
        throw new TooLarge(`${what} has more than ${limits.items} items`);
      // The items of a built-in kind's list do not say what they are.
      for (const item of page.items ?? []) items.push({ ...item, apiVersion, kind });
      if (!page.metadata.continue) return { items, resourceVersion: page.metadata.resourceVersion };
      if (page.metadata.continue === next) throw new TooLarge(`${what} never ends: each page points to itself`);
      if (pages === limits.pages) throw new TooLarge(`${what} has more than ${limits.pages} pages`);
      // The first page has its own deadline, and may have waited for a person to log in.
      endBy ??= Date.now() + limits.listMs;
      if (Date.now() > endBy) throw new TooLarge(`${what} did not end within ${limits.listMs / 1000} s`);
      next = page.metadata.continue;
    }
  }

  /** One watch request. It ends when the server closes it within `seconds`, and fails when the server does not. */
  async *watch<T extends KubeObject>(
    resource: Resource<T>,
    selection: Selection,
    { resourceVersion, seconds, signal }: { resourceVersion: string; seconds: number; signal: AbortSignal },
  ): AsyncGenerator<WatchEvent<T>> {
    const what = `a watch on ${resource.plural}`;
    const query = { ...selectors(selection), watch: 'true', allowWatchBookmarks: 'true', resourceVersion };
    const meter = new Meter(what, this.limitsOn(selection).bytes);
    const body = this.transport.watch({ path: pathOf(resource, selection), query }, { what, seconds, signal });
    const events = objectsOf<WatchEvent<T> | { type: 'ERROR'; object: { code: number } }>(meter.over(body));
    try {
      for await (const event of events) {
        if (event.type === 'ERROR') throw refusal(event.object.code, JSON.stringify(event.object));
        yield event;
      }
    } catch (error) {
      // JSON.parse quotes what it choked on, which may be a Secret.
      throw error instanceof SyntaxError ? new Error(`${what} did not answer in JSON`) : error;
    }
  }

  limitsOn({ few }: Selection): Limits {
    return few ? LIMITS.few : this.limits;
  }

  create<T extends KubeObject>(resource: Resource<T>, object: T, options: WriteOptions = {}): Promise<T> {
    return this.write(undefined, {
      method: 'POST',
      path: pathOf(resource, { namespace: object.metadata.namespace }),
      query: { fieldManager: options.fieldManager },
      body: object,
    });
  }

  patch<T extends KubeObject>(
    resource: Resource<T>,
    target: Target,
    patch: MergePatch,
    { subresource, fieldManager, strategic, dryRun }: WriteOptions = {},
  ): Promise<T> {
    return this.write(pathOf(resource, target), {
      method: 'PATCH',
      path: pathOf(resource, target, subresource),
      query: { fieldManager, dryRun: dryRun ? 'All' : undefined },
      contentType: `application/${strategic ? 'strategic-' : ''}merge-patch+json`,
      body: { ...patch, metadata: { ...patch.metadata, ...preconditions(target) } },
    });
  }

  async delete(resource: Resource, target: Target): Promise<void> {
    const body = { apiVersion: 'v1', kind: 'DeleteOptions', preconditions: preconditions(target) };
    const path = pathOf(resource, target);
    await this.write(path, { method: 'DELETE', path, body }).catch(ignoring('NotFound'));
  }

  async evict(pod: Target, gracePeriodSeconds?: number): Promise<void> {
    const body = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { namespace: pod.namespace, name: pod.name },
      deleteOptions: { gracePeriodSeconds, preconditions: { uid: pod.uid } },
    };
    // Here 429 is a disruption budget's answer, which the drain has to report.
    await this.transport
      .json({ method: 'POST', path: pathOf(Pods, pod, 'eviction'), body, takes429: true })
      .catch(ignoring('NotFound'));
  }

  resolve(kind: { apiGroup: string; kind: string }): Promise<ProviderResource | undefined> {
    return this.contracts.resolve(kind);
  }

  close(): void {
    this.transport.close();
  }

  /** A refusal may quote what was sent, or the object at `storedPath` that it was to change. */
  private async write<T>(storedPath: string | undefined, request: Request): Promise<T> {
    try {
      return await this.transport.json<T>(request);
    } catch (error) {
      if (!(error instanceof KubeError && (QUOTING.includes(error.status) || isAdmissionDenial(error.message))))
        throw error;
      const objects = await Promise.all([request.body, storedPath && this.transport.json({ path: storedPath })]).catch(
        () => undefined,
      );
      throw new KubeError(error.status, error.reason, unquoted(error.message, objects), error.retryAfterMs);
    }
  }
}

function preconditions({ uid, resourceVersion }: Target): object {
  return { uid, resourceVersion };
}

export function pathOf(resource: Resource, { namespace, name }: Partial<Key>, subresource?: string): string {
  // URL parsing, a proxy or the server would fold these into the path of some other object, or of a whole collection.
  for (const part of [namespace, name])
    if (part && /^\.\.?$|[/%]/.test(part)) throw new Error(`${JSON.stringify(part)} cannot be a name in Kubernetes`);
  if (name === '') throw new Error(`a ${resource.kind} cannot have an empty name`);
  const scope = resource.namespaced && namespace ? ['namespaces', namespace] : [];
  const parts = [...resource.apiVersion.split('/'), ...scope, resource.plural, name, subresource];
  const root = resource.apiVersion === 'v1' ? 'api' : 'apis';
  return `/${root}/${parts.flatMap((part) => (part ? [encodeURIComponent(part)] : [])).join('/')}`;
}

function selectors({ labels = {}, fields = {} }: Selection): Record<string, string> {
  const label = ([key, value]: [string, string | string[] | true]): string => {
    if (!/^[\w./-]+$/.test(key)) throw new Error(`${JSON.stringify(key)} cannot be the key of a label`);
    if (value === true) return key;
    // Label selectors have no escapes, and no label can hold these characters.
    const bad = [value].flat().find((one) => !/^[\w.-]*$/.test(one));
    if (bad !== undefined) throw new Error(`${JSON.stringify(bad)} cannot be the value of label ${key}`);
    return Array.isArray(value) ? `${key} in (${value.join()})` : `${key}=${value}`;
  };
  return {
    labelSelector: Object.entries(labels).map(label).join(),
    fieldSelector: Object.entries(fields)
      .map(([key, value]) => `${key}=${value.replace(/[\\,=]/g, '\\$&')}`)
      .join(),
  };
}
