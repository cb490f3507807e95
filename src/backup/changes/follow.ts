import { setTimeout as sleep } from 'node:timers/promises';
import type { BackupRecord, Chain } from '../../api/backup.js';
import { causeOf } from '../../api/cause.js';
import { Compacted } from '../../clients/etcd/stream.js';
import { TooLarge } from '../../clients/kube/limits.js';
import { idAt } from '../format.js';
import type { Amendment } from '../record.js';
import type { Repository } from '../repository.js';
import type { Source } from '../source.js';
import { Gap, Recorder } from './recorder.js';

/** The API server compacts what is 5 minutes old, and another replica resumes from the last report. */
export const PACE = { flushMs: 2_000, reportMs: 60_000, retryMs: 250, longestRetryMs: 30_000 };

export interface Followed {
  /** With the Secrets as they are now. */
  repository(): Promise<Repository>;
  source(signal: AbortSignal): Promise<Source>;
  read(): Promise<BackupRecord>;
  /** Resolves with whether it was written. */
  amend(amend: (record: BackupRecord) => Amendment | undefined): Promise<boolean>;
}

/**
 * Stores one cluster's changes until aborted, and never fails. A chain begins at etcd's present revision, and the snapshot
 * that this causes comes after, so a snapshot may take longer than etcd keeps its history.
 */
export class ChangeFollower {
  private recorder: Recorder | undefined;
  private repository: Repository | undefined;
  /** The chain that has come to a gap. */
  private ended: string | undefined;
  private failures = 0;
  private reportedCause: string | undefined;

  constructor(
    private readonly cluster: Followed,
    private readonly pace = PACE,
  ) {}

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const error = await this.follow(signal).catch((caught: unknown) => caught);
      const isGap = error instanceof Gap || error instanceof Compacted || error instanceof TooLarge;
      // A member that is replaced breaks the stream too, and the next attempt finds another.
      const cause = signal.aborted || ++this.failures < 2 ? undefined : causeOf(error);
      if (!cause || cause !== this.reportedCause) await this.report(cause).catch(() => {});
      if (isGap && this.recorder) [this.ended, this.recorder] = [this.recorder.stored.id, undefined];
      const pauseMs = Math.min(this.pace.retryMs * 2 ** this.failures, this.pace.longestRetryMs);
      await sleep(pauseMs * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => {});
    }
    this.repository?.close();
  }

  /** One stream, until it breaks. */
  private async follow(stop: AbortSignal): Promise<void> {
    const repository = await this.refreshed();
    // What could not be stored may be the last that a lost cluster has written.
    await this.recorder?.flush(repository);
    const { chain } = await this.cluster.read();
    const broken = new AbortController();
    const abort = (): void => broken.abort(stop.reason);
    stop.throwIfAborted();
    const { etcd, timeline } = await this.cluster.source(stop);
    const goesOn = chain?.id !== this.ended && chain?.timeline === timeline && chain.destination === repository.digest;
    if (!goesOn) this.recorder = undefined;
    else if (this.recorder?.stored.id !== chain.id) this.recorder = new Recorder(chain);

    let { recorder } = this;
    let flushing: Promise<void> | undefined;
    stop.addEventListener('abort', abort);
    try {
      stop.throwIfAborted();
      // From the last revision again, to compare it. Older etcd also loses a deletion at the revision that it has compacted to.
      for await (const response of etcd.watch(recorder?.revision, broken.signal)) {
        const start = { id: idAt(Date.now()), timeline, destination: repository.digest, revision: response.revision };
        if (!recorder) this.recorder = recorder = await this.begin(start, chain?.id);
        if (!flushing && response.revision < recorder.revision) throw new Gap("etcd's revision has gone back");
        recorder.add(response, Date.now());
        flushing ??= this.keepFlushing(recorder, broken);
        if (recorder.isFull) await recorder.flush(this.repository ?? repository);
      }
    } finally {
      stop.removeEventListener('abort', abort);
      broken.abort();
      etcd.close();
      // At once, ahead of a report that may be waiting for the management cluster.
      await recorder?.flush(this.repository ?? repository, true).catch(() => {});
      await flushing;
    }
  }

  private async begin(chain: Chain, replacing: string | undefined): Promise<Recorder> {
    const begun = await this.cluster.amend((record) => (record.chain?.id === replacing ? { chain } : undefined));
    if (!begun) throw new Error('another replica has begun to store the changes');
    return new Recorder(chain);
  }

  private async keepFlushing(recorder: Recorder, broken: AbortController): Promise<void> {
    let reporting: Promise<void> | undefined;
    try {
      for (let reportAt = 0; ; ) {
        await sleep(this.pace.flushMs, undefined, { signal: broken.signal });
        const reports = !reporting && performance.now() >= reportAt;
        await recorder.flush(this.repository as Repository, reports);
        if (!reports) continue;
        [reportAt, this.failures] = [performance.now() + this.pace.reportMs, 0];
        // Not awaited: changes go on being stored while the management cluster is slow or down.
        reporting = this.checkIn(recorder).then((ending) => {
          reporting = undefined;
          if (ending) broken.abort(new Error(ending));
        });
      }
    } catch (error) {
      broken.abort(error);
      await reporting;
    }
  }

  /** Resolves with why the stream has to end, if it does. */
  private async checkIn(recorder: Recorder): Promise<string | undefined> {
    if (!(await this.report(null).catch(() => true))) return 'another chain has begun';
    await this.refreshed().catch(() => {});
    return this.recorder === recorder ? undefined : 'the store or the key has changed';
  }

  /** The earlier one's connections close once they are idle. */
  private async refreshed(): Promise<Repository> {
    const repository = await this.cluster.repository();
    this.repository = repository;
    if (repository.digest !== this.recorder?.stored.destination) this.recorder = undefined;
    return repository;
  }

  /** Resolves with whether the chain is still the cluster's. */
  private async report(chainFailure: string | null | undefined): Promise<boolean> {
    const chain = this.recorder?.stored;
    if (!chain && !chainFailure) return false;
    const written = await this.cluster.amend((record) => {
      if (!chain) return { chainFailure };
      if (record.chain?.id !== chain.id) return undefined;
      return { chain: record.chain.revision > chain.revision ? undefined : chain, chainFailure };
    });
    if (chainFailure !== undefined) this.reportedCause = chainFailure ?? undefined;
    return written;
  }
}
