import { pacingActivities } from '../../../activities/pacing/pacing.js';
import { resumeWithoutPolicy } from '../../../activities/pacing/requests.js';
import { Clusters } from '../../../src/api/cluster.js';
import { Prefix } from '../../../src/api/names.js';
import { refOf } from '../../../src/api/objects.js';
import type { Resource } from '../../../src/api/resource.js';
import { RolloutPolicies, type RolloutPolicy } from '../../../src/api/rollout-policy.js';
import type { PacingActivities } from '../../../src/api/temporal/pacing-messages.js';
import { type Kube, KubeError } from '../../../src/clients/kube/kube.js';
import { conditionOf } from '../../../src/objects/conditions.js';
import { relevantChangeFor } from '../../../src/rollout-policy/turn.js';
import { reconcilePolicy } from '../../../workflows/rollout-policy.js';
import { Clock, MINUTE, SECOND } from '../clock.js';
import { type Call, VirtualEngine } from '../quorate/engine.js';
import { Quorate } from '../quorate/quorate.js';
import { Random } from '../random.js';
import { CLUSTER, objectOf, PLAIN } from '../world/manifests.js';
import { Store } from '../world/store.js';
import { World } from '../world/world.js';
import { Operator } from './operator.js';
import { Referee } from './referee.js';
import { watchPolicies } from './wake-ups.js';
import { type WorkerSetup, Workers } from './workers.js';

const NAME = 'fleet';

/** The merge patch that also takes labels out of the selector. */
function replacing(old: RolloutPolicy['spec'], spec: RolloutPolicy['spec']) {
  const dropped = Object.keys(old.selector.matchLabels ?? {}).map((key) => [key, null]);
  return { ...spec, selector: { matchLabels: { ...Object.fromEntries(dropped), ...spec.selector.matchLabels } } };
}

export interface Site {
  name: string;
  wave: number;
  labels: Record<string, string>;
  world: World;
  quorate: Quorate;
  workers?: Workers;
}

interface Options {
  /** Those of the waves, which select by the label `wave`. */
  sizes: number[];
  start: string;
  seed?: number;
  sites?: number;
  rke2?: (index: number) => boolean;
  workers?: WorkerSetup;
  /** The labels are on the Clusters, and not on the control planes. */
  labelsClusters?: boolean;
}

class PolicyEngine extends VirtualEngine<PacingActivities> {
  constructor(private readonly fleet: Fleet) {
    super({ clock: fleet.clock, invariants: fleet.referee });
  }

  protected perform({ name, args }: Call<PacingActivities>) {
    const { kube: management, clock } = this.fleet;
    return pacingActivities({ management, now: () => clock.now }, {})[name](...args);
  }

  protected onOutcome(): void {
    this.fleet.activities++;
  }
}

/** Many worlds under one policy and one clock, each with its production workflow, and the policy's own. */
export class Fleet {
  readonly clock = new Clock();
  readonly policies = new Store(this.clock);
  readonly sites: Site[];
  readonly referee: Referee;
  readonly operator = new Operator(this);
  readonly random: Random;
  /** What the policy's activities see. Each call takes up to two seconds, so that others act in between. */
  readonly kube: Kube;
  /** As it was applied last. It outlives the policy. */
  spec: RolloutPolicy['spec'];
  /** When Temporal last came back. */
  upSince = 0;
  /** Of the policy's workflow. */
  activities = 0;
  /** Quorate's role does not let it delete a RolloutApproval. */
  forbidsDeletion = false;
  private engine?: PolicyEngine;
  private signalling = false;

  constructor(spec: object, { sizes, start, seed = 1, sites = 7, rke2, workers, labelsClusters }: Options) {
    const { clock, policies } = this;
    clock.now = Date.parse(start);
    this.random = new Random(seed);
    this.spec = { selector: {}, ...spec };
    policies.create(objectOf(RolloutPolicies, { name: NAME }, { spec: this.spec }));
    this.sites = sizes
      .flatMap((size, wave) => Array(size).fill(wave))
      .map((wave, index) => {
        const [name, labels] = [`site-${index}`, { wave: String(wave), site: String((index >> 1) % sites) }];
        const distro = rke2?.(index) ? 'rke2' : 'kubeadm';
        const setup = { ...PLAIN, distro, maxSurge: index % 4 === 3 ? 0 : 1, healthCheck: true };
        const world = new World(setup, undefined, clock, policies, name);
        const labelled = labelsClusters ? world.management.get(Clusters, CLUSTER) : world.plane;
        world.management.update(labelled, labelled.metadata.name, { metadata: { labels } });
        return {
          name,
          wave,
          labels,
          world,
          workers: workers && new Workers(world, workers),
          quorate: new Quorate(world),
        };
      });
    this.referee = new Referee(this);

    const slowly = async <T>(effect: () => T): Promise<T> => {
      await clock.sleep(this.random.between(1, 2 * SECOND));
      return effect();
    };
    const storesOf = ({ namespaced }: Resource) =>
      namespaced ? this.sites.map(({ world }) => world.management) : [policies];
    this.kube = {
      get: (resource, { name }) => slowly(() => policies.get(resource, name)),
      list: (resource, selection) => slowly(() => storesOf(resource).flatMap((one) => one.list(resource, selection))),
      patch: (resource, target, patch, options) =>
        slowly(() => policies.patch(resource, target, patch, options?.subresource)),
      delete: (resource, target) =>
        slowly(() => {
          if (this.forbidsDeletion) throw new KubeError(403, 'Forbidden', `${resource.plural} is forbidden`);
          policies.delete(resource, target);
        }),
    } as Kube;

    watchPolicies(storesOf, () => this.signal());
    policies.onChange(({ kind }, before: RolloutPolicy, after: RolloutPolicy) => {
      for (const { world, quorate } of kind === RolloutPolicies.kind ? this.sites : []) {
        const subject = { plane: world.plane, cluster: world.management.get(Clusters, CLUSTER) };
        if (world.plane && relevantChangeFor(subject, before, after)) quorate.watcher.onChange();
      }
    });
    this.startPolicy();
  }

  get policy(): RolloutPolicy {
    return this.policies.get(RolloutPolicies, NAME);
  }

  inWave(wave: number): Site[] {
    return this.sites.filter((site) => site.wave === wave);
  }

  /** Lands over ten minutes, and reaches the canaries last. */
  merge(spec: (world: World) => object): void {
    for (const [index, site] of this.sites.toReversed().entries())
      this.clock.after((index / this.sites.length) * 10 * MINUTE, () => this.edit(site, { spec: spec(site.world) }));
    this.referee.onMerge(spec);
  }

  edit({ world }: Site, patch: object): void {
    world.management.update(world.plane, world.plane.metadata.name, patch);
  }

  /** Edits the policy, or makes it anew without its status and its approvals. */
  applyPolicy(change: object = {}): void {
    this.spec = { ...this.spec, ...change };
    if (this.policy) this.policies.update(this.policy, NAME, { spec: replacing(this.policy.spec, this.spec) });
    else {
      this.policies.create(objectOf(RolloutPolicies, { name: NAME }, { spec: this.spec }));
      this.startPolicy();
    }
  }

  deletePolicy(): void {
    this.policies.delete(RolloutPolicies, { name: NAME });
    this.referee.approved.clear();
  }

  /** What `quorate resume --without-policy` does. */
  resumeWithoutPolicy(site: Site): Promise<boolean> {
    this.referee.unpaced.add(site);
    const list = async () => this.policies.list(RolloutPolicies);
    const patch = async (resource, target, change) => site.world.management.patch(resource, target, change);
    return resumeWithoutPolicy({ list, patch } as Kube, site.world.plane, {}, this.clock.now);
  }

  async approve(wave: number): Promise<void> {
    const result = await this.operator.decide('approve', wave);
    if (typeof result === 'string') this.referee.fail('approval', result);
  }

  /** The operator's job: it reads what to write from the condition, and takes two minutes. */
  runBackups(): void {
    for (const site of this.sites) {
      const { reason, message } = conditionOf(site.world.plane, 'Waiting') ?? {};
      const ticket = reason === 'RolloutGate' && message.match(/=(\w+)/)[1];
      if (!ticket) continue;
      this.clock.after(2 * MINUTE, () => {
        this.referee.backedUp.add(site);
        this.edit(site, { metadata: { annotations: { [`${Prefix.gate}backup`]: ticket } } });
      });
    }
    this.clock.after(3 * MINUTE, () => this.runBackups());
  }

  /** Temporal loses every workflow. */
  erase(downMs: number): void {
    for (const { quorate } of this.sites) quorate.erase(downMs);
    this.stopPolicy();
    this.upSince = Math.max(this.upSince, this.clock.now + downMs);
    this.clock.after(downMs, () => this.startPolicy());
  }

  stopPolicy(): void {
    this.engine?.stop();
  }

  /** One that is running goes on beside it, as under a second instance. */
  startPolicy(): void {
    const [earlier, engine] = [this.engine, new PolicyEngine(this)];
    this.engine = engine;
    this.wake = () => {
      earlier?.wake();
      engine.wake();
    };
    const ref = refOf(this.policy);
    const run = async () => {
      do engine.activitiesInRun = 0;
      while ((await reconcilePolicy(engine, ref, () => {})) === 'goesOn');
    };
    run().catch((error) => this.referee.fail('crash', error.stack));
  }

  /** Throws the first violation, of the policy or of any cluster's own invariants. */
  async advance(ms: number, done?: () => boolean): Promise<void> {
    let checkAt = 0;
    const isDone = () => {
      if (this.clock.now < checkAt) return false;
      checkAt = this.clock.now + 10 * SECOND;
      return done();
    };
    const reached = await this.clock.advance(ms, done && isDone);
    const violation =
      this.referee.violation ?? this.sites.find(({ world }) => world.invariants.violation)?.world.invariants.violation;
    if (violation) throw new Error(violation);
    if (done && !reached) throw new Error(`it did not happen in time: ${JSON.stringify(this.policy?.status)}`);
  }

  private wake = () => {};

  private signal(): void {
    if (this.signalling) return;
    this.signalling = true;
    this.clock.after(3 * SECOND, () => {
      this.signalling = false;
      this.wake();
    });
  }
}
