import { setTimeout as sleep } from 'node:timers/promises';
import type { BackupRecord, BackupStatus, RunningBackup } from '../../src/api/backup.js';
import { type Amendment, amendRecord } from '../../src/backup/record.js';
import type { Progress } from '../../src/backup/take.js';
import { BACKUP_SILENT_MS } from '../../src/control-plane/model/backup.js';
import type { Ports } from '../ports.js';

const REPORT_MS = 2_000;
/** It ends before others take it for lost, and defragment the member that it reads. */
const GIVE_UP_MS = BACKUP_SILENT_MS - 10_000;

/** Keeps a running backup's record alive, with its progress. `signal` is aborted once that record is no longer its own, or it has to yield. */
export class Claim {
  private readonly lost = new AbortController();
  private readonly ending = new AbortController();
  private readonly reporting: Promise<void>;
  private readonly overdue = setTimeout(() => this.onSilence(), GIVE_UP_MS);
  readonly signal: AbortSignal = this.lost.signal;

  constructor(
    private readonly ports: Pick<Ports, 'management' | 'now'>,
    private readonly status: BackupStatus,
    private running: RunningBackup,
  ) {
    this.reporting = this.keepReporting();
  }

  readonly progress: Progress = (phase, share) => {
    this.running = { ...this.running, phase, percent: share && Math.min(100, Math.floor(share * 100)) };
  };

  /** Resolves once others can read that phase, with whether the record was still its own. */
  enter(phase: RunningBackup['phase']): Promise<boolean> {
    this.progress(phase);
    return this.report();
  }

  /** Aborts `signal` with the first cause that `objection` gives during the present phase. */
  async yieldTo(objection: () => Promise<string | undefined>): Promise<void> {
    const { phase } = this.running;
    while ((await this.nextTurn()) && this.running.phase === phase) {
      const cause = await objection().catch(() => undefined);
      if (cause && this.running.phase === phase) return this.lost.abort(new Error(cause));
    }
  }

  /** Resolves with whether the record was still its own. */
  async write(amend: (record: BackupRecord) => Amendment): Promise<boolean> {
    const { management } = this.ports;
    const isOwn = ({ running }: BackupRecord): boolean => running?.id === this.running.id;
    return Boolean(await amendRecord(management, this.status, (record) => (isOwn(record) ? amend(record) : undefined)));
  }

  async end(amend: (record: BackupRecord) => Amendment = () => ({})): Promise<void> {
    this.ending.abort();
    clearTimeout(this.overdue);
    await this.reporting;
    await this.write((record) => ({ ...amend(record), running: null }));
  }

  private onSilence(): void {
    this.lost.abort(new Error(`the management cluster took no report for ${GIVE_UP_MS / 1000} s`));
  }

  /** False once the backup is ending. */
  private nextTurn(): Promise<boolean> {
    return sleep(REPORT_MS, true, { signal: this.ending.signal }).catch(() => false);
  }

  /** The phase is taken anew after a conflict, or a slow report would put an earlier one back. */
  private report(): Promise<boolean> {
    return this.write(() => ({ running: { ...this.running, heartbeatAt: new Date(this.ports.now()).toISOString() } }));
  }

  private async keepReporting(): Promise<void> {
    const { signal } = this.ending;
    while (await this.nextTurn()) {
      const isOwn = await this.report().catch(() => undefined);
      if (isOwn === false) return this.lost.abort(new Error('its BackupStatus has gone, or names another backup'));
      if (isOwn && !signal.aborted) this.overdue.refresh();
    }
  }
}
