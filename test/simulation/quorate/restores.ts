import { createHash } from 'node:crypto';
import { idOf, record } from '../../../activities/restore/context.js';
import { restoreActivities } from '../../../activities/restore/restore.js';
import { isDeleting, refOf } from '../../../src/api/objects.js';
import { type ClusterRestore, ClusterRestores, hasEnded, RESTORE_FINALIZER } from '../../../src/api/restore.js';
import type { EntityRef } from '../../../src/api/temporal/messages.js';
import type { RestoreActivities, RestoreProgress } from '../../../src/api/temporal/restore.js';
import { clusterUidIn } from '../../../src/control-plane/observe/identity.js';
import { Staging } from '../../../src/restore/staging.js';
import { backoffMs, type Outcome } from '../../../workflows/engine/engine.js';
import { SECOND } from '../clock.js';
import type { Database } from '../world/seed-host.js';
import type { World } from '../world/world.js';
import { Attempt } from './attempt.js';
import type { Gremlin } from './caller.js';
import { type Call, VirtualEngine } from './engine.js';
import { SETTINGS } from './plane-engine.js';

const STORE_MS = 20 * SECOND;
const RETRY = { initialMs: SECOND, maximumMs: 15 * SECOND };

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/** The production staging, on the modelled bucket. */
async function openStore(attempt: Attempt, restore: ClusterRestore): Promise<Staging> {
  const { clock, management, backups } = attempt.world;
  const { objects } = backups.bucket;
  const deadline = clock.now + STORE_MS;
  const call = async <T>(verb: string, writes: boolean, effect: () => T): Promise<T> => {
    if (clock.now > deadline) throw new Error('the store did not answer in time');
    return attempt.call(`store ${verb}`, writes, management, () => {
      if (!backups.bucket.isUp) throw new Error('the store refused the connection');
      return effect();
    });
  };
  const bucket = {
    access: {},
    presign: async (_: string, key: string, lifeMs: number) => backups.bucket.presign(key, lifeMs),
    get: (key: string) => call('get', false, () => Buffer.from(objects.get(key) ?? '')),
    put: (key: string, body: Buffer) => call('put', true, () => objects.set(key, String(body))),
    delete: (key: string) => call('delete', true, () => objects.delete(key)),
    openUploads: async () => [],
    async *list(prefix: string) {
      for (const [Key, { length }] of await call('list', false, () => [...objects]))
        if (Key.startsWith(prefix)) yield { Key, Size: length };
    },
  };
  const keys = { derive: digest, sign: (document: object) => Buffer.from(JSON.stringify(document)) };
  return new Staging({ root: '', bucket, keys, close() {} } as never, restore.status?.id ?? idOf(restore));
}

/** Stands for activities/restore/build.ts. The data always fits the cluster. */
async function build(attempt: Attempt, ref: EntityRef): Promise<void> {
  const { world, management } = attempt;
  const stillDue = async (): Promise<ClusterRestore | undefined> => {
    const found = await management.get(ClusterRestores, ref);
    const isDue = found?.status?.phase === 'Build' && !found.status.recoveryPoint && !isDeleting(found);
    return isDue && found.metadata.uid === ref.uid ? found : undefined;
  };
  const restore = await stillDue();
  if (!restore) return;
  const { id, takenAt, revision, version, objects } = world.backups.taken.find(({ id }) => id === restore.spec.backup);
  const sha256 = digest(`${ref.uid} ${attempt.startedAt}`).toString('hex');
  const startRevision = world.etcd.database.revision + 1e9;
  await attempt.sleep(world.pace('joinStage'));
  if (!(await stillDue())) return;
  const name = sha256.slice(0, 16);
  await attempt.call('store upload', true, world.management, () => {
    const { bucket } = world.backups;
    const database: Database = { restore: ref.uid, backup: id, startRevision, sha256 };
    if (!bucket.isUp) throw new Error('the store refused the connection');
    const folder = `restores/${restore.status.id}/`;
    // One that lands after the clean-up goes with the next backup's pruning, which is not modelled.
    if (!bucket.objects.has(`${folder}ended`))
      bucket.objects.set(`${folder}staged/${name}.db.gz.enc`, JSON.stringify(database));
  });
  const origin = { time: takenAt, revision, kubernetesVersion: version, clusterUid: clusterUidIn(objects) };
  const recoveryPoint = { ...origin, startRevision, build: name, sha256 };
  const due = await stillDue();
  if (due) await record(attempt, due, { message: 'The database is built.', recoveryPoint });
}

class RestoreEngine extends VirtualEngine<RestoreActivities> {
  constructor(
    protected override readonly world: World,
    private readonly gremlin: Gremlin,
  ) {
    super(world);
  }

  /** The loop of workflows/restore.ts, which needs Temporal itself. */
  async follow(ref: EntityRef): Promise<void> {
    for (let failures = 0; ; ) {
      this.clearWakeUps();
      const outcome: Outcome<RestoreProgress | null> = await this.run('advanceRestore', '', ref);
      failures = outcome.ok ? 0 : failures + 1;
      if (!outcome.ok) await this.sleepUntilWoken('', backoffMs(failures, RETRY));
      else if (!outcome.value) return;
      else if (outcome.value.next === 'build') await this.run('buildRestore', '', ref);
      else if (!outcome.value.next) await this.sleepUntilWoken('', outcome.value.recheckMs);
    }
  }

  protected perform({ name, args }: Call<RestoreActivities>, onSilence: () => void): Promise<unknown> {
    const [attempt, ref] = [new Attempt(this.world, this.gremlin, onSilence), args[0] as EntityRef];
    return name === 'buildRestore'
      ? build(attempt, ref)
      : restoreActivities(attempt, SETTINGS, (_, restore) => openStore(attempt, restore)).advanceRestore(ref);
  }

  protected onOutcome(_: Call<RestoreActivities>, outcome: Outcome<unknown>): void {
    this.world.invariants.onPayload(JSON.stringify(outcome), outcome);
  }
}

/** One workflow for each ClusterRestore that is open, as workers/roles/restore.ts keeps them. */
export class Restores {
  private readonly engines = new Map<string, RestoreEngine>();
  private downUntil = 0;

  constructor(
    private readonly world: World,
    private readonly gremlin: Gremlin,
  ) {
    world.management.onChange((object, before) => {
      if (object.kind !== ClusterRestores.kind) return;
      const [was, is] = [before, object] as ClusterRestore[];
      const { phase, message } = is.status ?? {};
      if (phase !== was?.status?.phase) world.note(is.metadata.name, `${phase}: ${message}`);
      if (is.spec !== was?.spec || isDeleting(is) !== isDeleting(was))
        world.clock.after(world.pace('controller'), () => this.wake());
    });
  }

  erase(downMs: number): void {
    if (this.world.backups.taken.length === 0) return;
    for (const engine of this.engines.values()) engine.stop();
    this.engines.clear();
    this.downUntil = Math.max(this.downUntil, this.world.clock.now + downMs);
    this.world.clock.after(downMs, () => this.wake());
  }

  /** Each goes on for so long beside its successor. */
  double(ms: number): void {
    for (const engine of this.engines.values()) this.world.clock.after(ms, () => engine.stop());
    this.engines.clear();
    this.wake();
  }

  private wake(): void {
    const { world, engines } = this;
    if (world.clock.now < this.downUntil) return;
    for (const restore of world.management.list(ClusterRestores)) {
      const ref = refOf(restore);
      if (engines.has(ref.uid)) engines.get(ref.uid).wake();
      else if (!hasEnded(restore) || restore.metadata.finalizers?.includes(RESTORE_FINALIZER)) {
        const engine = new RestoreEngine(world, this.gremlin);
        engines.set(ref.uid, engine);
        engine.follow(ref).catch((error) => world.invariants.fail('crash', String(error.stack)));
      }
    }
  }
}
