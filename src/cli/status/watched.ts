import { causeOf } from '../../api/cause.js';
import type { KubeObject } from '../../api/meta.js';
import type { Resource } from '../../api/resource.js';
import { remembering } from '../../clients/kube/cached.js';
import type { KubeClient } from '../../clients/kube/client.js';
import { Informer } from '../../clients/kube/informer.js';
import { type Key, KubeError, type ProviderResource, type Reader, type Selection } from '../../clients/kube/kube.js';
import { printWarning } from '../output.js';

interface Watch {
  informer: Informer<KubeObject>;
  /** From then on, what it last saw stands in through a failure. */
  hasListed: boolean;
  /** A kind that is forbidden or not installed stays so while the API server is away. */
  absence?: KubeError;
  isPolled?: boolean;
}

/** Answers each list from an informer, which the first such list starts. Labels select nothing here. */
export class WatchedLists implements Reader {
  /** A login that has run out, which no retry mends. */
  refusal?: KubeError;
  private readonly watches = new Map<string, Watch>();
  private readonly once: Reader;
  private isBroken = false;

  constructor(
    private readonly kube: KubeClient,
    private readonly signal: AbortSignal,
    private readonly onChange: () => void,
  ) {
    this.once = remembering(kube, new Map());
  }

  get<T extends KubeObject>(resource: Resource<T>, key: Key): Promise<T | undefined> {
    return this.once.get(resource, key);
  }

  resolve(kind: { apiGroup: string; kind: string }): Promise<ProviderResource | undefined> {
    return this.once.resolve(kind);
  }

  async list<T extends KubeObject>(resource: Resource<T>, { namespace }: Selection = {}): Promise<T[]> {
    const key = `${resource.kind}/${namespace ?? ''}`;
    const watch = this.watches.get(key) ?? this.start(resource, namespace);
    this.watches.set(key, watch);
    const { informer } = watch;
    await informer.tried;
    watch.hasListed ||= !informer.failure;
    if (watch.hasListed) return informer.all() as T[];
    throw watch.absence ?? informer.failure;
  }

  /** Says so once, when every watch that broke is back. */
  reportRecovery(): void {
    const isDown = ({ informer, hasListed, isPolled }: Watch): unknown => hasListed && !isPolled && informer.failure;
    if (!this.isBroken || [...this.watches.values()].some(isDown)) return;
    this.isBroken = false;
    printWarning('quorate: the watch is back');
  }

  private start(resource: Resource, namespace: string | undefined): Watch {
    const onError = (error: unknown): void => {
      const status = error instanceof KubeError ? error.status : undefined;
      if (error instanceof KubeError && status === 401) {
        this.refusal = error;
        this.onChange();
      } else if (!watch.hasListed) {
        if (error instanceof KubeError && (status === 403 || status === 404)) watch.absence = error;
      } else if (status === 403) {
        if (!watch.isPolled)
          printWarning(
            `quorate: ${resource.plural} cannot be watched, so their list is tried every few seconds: ${causeOf(error)}`,
          );
        watch.isPolled = true;
      } else if (!this.isBroken) {
        this.isBroken = true;
        printWarning(`quorate: the watch has broken, and is tried again: ${causeOf(error)}`);
      }
    };
    const informer = new Informer(async () => this.kube, resource, {
      selection: { namespace },
      signal: this.signal,
      onError,
    });
    const watch: Watch = { informer, hasListed: false };
    informer.onChange(() => {
      watch.hasListed = true;
      this.onChange();
    });
    return watch;
  }
}
