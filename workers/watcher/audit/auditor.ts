import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { createEvent } from '../../../activities/event.js';
import { causeOf } from '../../../src/api/cause.js';
import type { KubeObject } from '../../../src/api/meta.js';
import { isDeleting, refOf } from '../../../src/api/objects.js';
import type { AuditEntry } from '../../../src/api/records.js';
import type { Resource } from '../../../src/api/resource.js';
import { ClusterRestores, restoreClaimOf } from '../../../src/api/restore.js';
import { plain } from '../../../src/api/text.js';
import { amend } from '../../../src/clients/kube/amend.js';
import type { Change, Informer } from '../../../src/clients/kube/informer.js';
import { ignoring, type Kube, KubeError } from '../../../src/clients/kube/kube.js';
import {
  actionPhrase,
  auditing,
  concerns,
  MAX_ENTRIES,
  type NewEntry,
  signed,
  trailOf,
} from '../../../src/objects/audit.js';
import { eventName } from '../../events.js';
import { Lull } from '../lull.js';
import { unrecordedEdits, unrecordedHolds } from './unrecorded.js';

/** An API server keeps an Event for an hour. Until then, its name tells that the entry has been reported. */
const REPORT_AT_START_MS = 55 * 60_000;
const GAP_MS = 25;
const RETRY_MS = [1_000, 5_000, 30_000];

const REASONS: Record<AuditEntry['action'], string> = {
  hold: 'Held',
  resume: 'Resumed',
  approve: 'Approved',
  revoke: 'ApprovalRevoked',
  openGate: 'GateOpened',
  failGate: 'GateFailed',
  override: 'Overridden',
  halt: 'Halted',
  endHalt: 'HaltEnded',
  restart: 'RestartRequested',
  replace: 'ReplaceRequested',
  takeover: 'TakenOver',
  release: 'Released',
  restore: 'RestoreRequested',
  changeCas: 'CaChangeAllowed',
  skipBackup: 'BackupWaived',
};
const WARNINGS: AuditEntry['action'][] = ['failGate', 'override', 'halt'];

export interface Audited<T extends KubeObject> {
  objects: Pick<Informer<T>, 'resource' | 'all' | 'onChange'>;
  /** Quorate writes to no other. */
  serves(object: T): boolean;
}

/** Completes each object's audit trail, and gives every new entry an Event and a line in the log. */
export class Auditor {
  private readonly kinds: Audited<KubeObject>[] = [];
  /** By UID: the IDs of the entries that the object has been seen with. */
  private readonly seen = new Map<string, string[]>();
  private readonly completing = new Set<string>();
  private readonly lull = new Lull();
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly management: Kube,
    private readonly log: Logger,
    private readonly signal: AbortSignal,
  ) {}

  follow<T extends KubeObject>(kind: Audited<T>): void {
    this.kinds.push(kind as unknown as Audited<KubeObject>);
    kind.objects.onChange((change) => {
      this.report(change);
      const { before, after } = change;
      if (after && kind.serves(after) && !isDeleting(after)) this.complete(kind.objects.resource, before, after);
    });
  }

  private report({ object, after }: Change<KubeObject>): void {
    const [{ uid }, trail] = [refOf(object), trailOf(object)];
    const known = this.seen.get(uid);
    if (!after) return void this.seen.delete(uid);
    // Those that are taken away come back, and are no news then.
    this.seen.set(uid, [...new Set([...(known ?? []), ...trail.map(({ id }) => id)])].slice(-2 * MAX_ENTRIES));
    const isNew = ({ id, at }: AuditEntry): boolean =>
      known ? !known.includes(id) : Date.parse(at) > Date.now() - REPORT_AT_START_MS;
    for (const entry of trail.filter(isNew)) this.announce(object, entry);
  }

  private announce(object: KubeObject, entry: AuditEntry): void {
    const { action, subject, controlPlanes, by, at, reason } = entry;
    let logged = false;
    this.lull.note();
    const log = (): void => {
      const { namespace, name } = object.metadata;
      if (!logged)
        this.log.info({ kind: object.kind, namespace, name, action, subject, controlPlanes, by, at, reason }, 'audit');
      logged = true;
    };
    this.inTurn(async () => {
      const created = await this.createEvent(object, entry).catch((error: unknown) => {
        log();
        throw error;
      });
      // Otherwise another replica, or an earlier process, has reported it.
      if (created) log();
    });
    if (action !== 'halt') return;
    this.inTurn(async () => {
      for (const cause of this.kinds.flatMap(({ objects }) => objects.all()).filter((one) => concerns(entry, one)))
        await this.createEvent(cause, { ...entry, subject: `${subject} of RolloutPolicy ${object.metadata.name}` });
    });
  }

  private createEvent(object: KubeObject, entry: AuditEntry): Promise<boolean> {
    const { id, at, action, by = 'a direct edit' } = entry;
    const ref = refOf(object);
    return createEvent(
      this.management,
      { apiVersion: object.apiVersion, kind: object.kind, ...ref },
      {
        name: eventName(ref, [id, at, action]),
        component: 'quorate',
        at: Date.parse(at),
        type: WARNINGS.includes(action) ? 'Warning' : 'Normal',
        reason: REASONS[action],
        message: plain(actionPhrase(entry) + signed({ ...entry, by })),
      },
    );
  }

  private complete<T extends KubeObject>(resource: Resource<T>, before: T | undefined, after: T): void {
    const { uid } = refOf(after);
    const edits = before ? unrecordedEdits(before, after) : [];
    const lacks = unrecordedHolds(after).length > 0 || unrecordedRestore(after) !== undefined;
    if (edits.length === 0 && (!lacks || this.completing.has(uid))) return;
    this.completing.add(uid);
    this.inTurn(async () => {
      this.completing.delete(uid);
      const latest = await this.management.get(resource, after.metadata);
      if (latest?.metadata.uid !== uid) return;
      await amend(this.management, resource, latest, async (object) => {
        const recorded = new Set(trailOf(object).map(({ id }) => id));
        const missing = edits.filter(({ id = '' }) => !recorded.has(id));
        // The write brings another look, at a trail that has those.
        const entries = missing[0] ? missing : [...unrecordedHolds(object), ...(await this.restoreOf(object))];
        return { annotations: entries[0] && auditing(object, entries, Date.now()) };
      });
    });
  }

  /** The request says who has made it, if a command has. */
  private async restoreOf(plane: KubeObject): Promise<NewEntry[]> {
    const claim = unrecordedRestore(plane);
    if (!claim) return [];
    const key = { namespace: plane.metadata.namespace, name: claim.name };
    const restore = await this.management.get(ClusterRestores, key).catch(ignoring('Forbidden'));
    const [{ by, reason } = {}] = restore ? trailOf(restore) : [];
    const at = restore?.metadata.creationTimestamp;
    return [{ id: claim.uid, action: 'restore', subject: claim.name, by, reason, ...(at && { at }) }];
  }

  private inTurn(work: () => Promise<void>, retries = RETRY_MS): void {
    const { signal } = this;
    this.turn = this.turn.then(async () => {
      await this.lull.next();
      if (signal.aborted) return;
      await work().catch((error: unknown) => {
        const [pauseMs, ...rest] = retries;
        const refused = error instanceof KubeError && error.status === 403;
        if (pauseMs === undefined || refused)
          this.log[refused ? 'debug' : 'warn'](
            { cause: causeOf(error) },
            'an audit entry or its Event was not written',
          );
        else
          sleep(pauseMs, undefined, { signal }).then(
            () => this.inTurn(work, rest),
            () => {},
          );
      });
      await sleep(GAP_MS, undefined, { signal }).catch(() => {});
    });
  }
}

function unrecordedRestore(plane: KubeObject): { name: string; uid: string } | undefined {
  const claim = restoreClaimOf(plane);
  return claim && !trailOf(plane).some(({ id }) => id === claim.uid) ? claim : undefined;
}
