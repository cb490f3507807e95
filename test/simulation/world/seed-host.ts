import { SECOND } from '../clock.js';
import { KubeadmHost } from './kubeadm-host.js';
import { RestoredData } from './restored-data.js';

/**
 * Without a `route` it can neither download nor report. `kubeadm` fails before etcd starts, `node` once the API server
 * is up, and `mark` once the Node has registered.
 */
export const SEED_DEFECTS = ['route', 'disk', 'download', 'checksum', 'kubeadm', 'node', 'mark'] as const;
export type SeedDefect = (typeof SEED_DEFECTS)[number];

/** What the modelled build stages. */
export interface Database {
  /** The UID of its ClusterRestore. */
  restore: string;
  backup: string;
  startRevision: number;
  sha256: string;
}

/** Follows the script of src/restore/seed-files.ts, with the URLs, checksum and token that its own copy has. */
export class SeedHost extends KubeadmHost {
  /** It has the checked file, and waits. */
  database?: Database;
  private flaw?: SeedDefect;

  constructor(
    private readonly script: string,
    ...rest: ConstructorParameters<typeof KubeadmHost>
  ) {
    super(...rest);
  }

  get isFaulty(): boolean {
    return this.flaw !== undefined || this.defect !== undefined;
  }

  override get isMakingProgress(): boolean {
    return super.isMakingProgress && this.flaw !== 'route';
  }

  override async boot(): Promise<void> {
    this.flaw = this.world.backups.nextDefects.shift();
    await this.pass(this.world.pace('boot'));
    while (this.stage && this.world.heldJoins.has(this.name)) await this.pass(5 * SECOND);
    if (this.stage) await this.run();
    this.stage = undefined;
  }

  override set(changes: Parameters<KubeadmHost['set']>[0]): void {
    super.set(changes);
    const { restored } = this.world.etcd;
    if (!this.on && restored && restored.seed === this.member) restored.snapshots = 0;
  }

  private async run(): Promise<void> {
    if (this.flaw === 'disk') return this.fail('disk');
    const file = await this.download();
    if (!file) return this.fail('download');
    const database: Database = JSON.parse(file);
    if (this.flaw === 'checksum' || !this.script.includes(database.sha256)) return this.fail('checksum');
    this.database = database;

    const token = this.script.match(/ = (\w+) \]; do/)[1];
    while (this.get('start') !== token) {
      await this.tell('ready');
      if (!(await this.pass(SECOND))) return;
    }
    if (!(await this.init(database))) await this.fail('init');
  }

  private async download(): Promise<string | undefined> {
    for (let attempt = 1; attempt <= 6 && (await this.pass(this.world.pace('joinStage'))); attempt++) {
      const file = this.flaw !== 'download' && this.get('enc');
      if (file) return file;
      await this.pass(attempt * 4 * SECOND);
    }
    return undefined;
  }

  private async init(database: Database): Promise<boolean> {
    const { world } = this;
    const { etcd, workload, backups } = world;
    const reaches = async (phase: SeedDefect): Promise<boolean> =>
      (await this.pass(world.pace('joinStage'))) && this.flaw !== phase;
    if (!(await reaches('kubeadm'))) return false;
    world.invariants.restore.onServe(this);
    world.note('seed', `${this.name} starts etcd on the data of ${database.backup}`);
    workload.replace(backups.taken.find(({ id }) => id === database.backup).objects);
    [etcd.members, etcd.restored, etcd.database.revision] = [[], undefined, database.startRevision];
    this.member = etcd.found(this.memberName, this.peerURL);
    etcd.set(this.member, { cutOff: this.cutOff });
    etcd.restored = new RestoredData(world, this.member);
    if (!(await reaches('node')) || this.cutOff) return false;
    this.register();
    if (!(await reaches('mark')) || this.cutOff) return false;
    this.mark();
    this.joined = true;
    return true;
  }

  private async fail(step: string): Promise<void> {
    if (this.stage) this.world.note('seed', `${this.name} fails: ${step}`);
    for (let attempt = 0; attempt < 5 && !(await this.tell(`failed: ${step}`)); attempt++) await this.pass(2 * SECOND);
  }

  /** False once the script has died with its host. Boot data runs only once. */
  private async pass(ms: number): Promise<boolean> {
    if (this.stage) await this.world.clock.sleep(ms);
    return this.stage !== undefined;
  }

  private keyOf(suffix: string): string | undefined {
    const [url] = this.script.match(new RegExp(`model://[^']+\\.${suffix}\\?\\d+`));
    const isConnected = this.stage && this.reachable && this.flaw !== 'route' && this.defect !== 'network';
    return isConnected ? this.world.backups.bucket.keyOf(url) : undefined;
  }

  private get(suffix: string): string | undefined {
    return this.world.backups.bucket.objects.get(this.keyOf(suffix));
  }

  /** A report that is on its way lands even if the host has died. */
  private async tell(report: string): Promise<boolean> {
    const { world } = this;
    const key = this.keyOf('report');
    if (!key) return false;
    await world.clock.sleep(world.pace('controller'));
    world.backups.bucket.objects.set(key, report);
    return true;
  }
}
