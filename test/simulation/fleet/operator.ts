// What people and their jobs do to a fleet, through the code behind each command. The referee hears what they meant.
import { decide, proposalFor, underPolicies } from '../../../activities/pacing/requests.js';
import { Annotation } from '../../../src/api/names.js';
import { RolloutApprovals, type WaveDecision } from '../../../src/api/rollout-approval.js';
import { RolloutPolicies } from '../../../src/api/rollout-policy.js';
import type { Kube } from '../../../src/clients/kube/kube.js';
import { lifting, placing } from '../../../src/objects/hold.js';
import { newOverride } from '../../../src/rollout-policy/override.js';
import { objectOf } from '../world/manifests.js';
import type { Fleet, Site } from './fleet.js';

export type Holdable = Site | 'policy';

export class Operator {
  /** `approver` may only create a RolloutApproval. */
  role: 'admin' | 'approver' = 'admin';

  constructor(private readonly fleet: Fleet) {}

  /** Without a name, the hold is known by who placed it. */
  hold(target: Holdable, by: string, name?: string): void {
    const { referee, clock } = this.fleet;
    referee.onHold(target, name ?? by);
    this.annotate(target, (object) => placing(object, { name, by, reason: `${by} is looking` }, clock.now));
  }

  resume(target: Holdable, by: string, name?: string): void {
    const { referee, clock } = this.fleet;
    referee.onResume(target, name ?? by);
    this.annotate(target, (object) => lifting(object, { name, by, which: 'own' }, clock.now));
  }

  async override(site: Site): Promise<void> {
    const { policies, referee } = this.fleet;
    const kube = {
      list: async () => policies.list(RolloutPolicies),
      get: async (resource, { name }) => site.world.management.get(resource, name),
    } as Kube;
    const override = JSON.stringify(newOverride(await underPolicies(kube, site.world.plane)));
    referee.onOverride(site);
    this.annotate(site, () => ({ annotations: { [Annotation.override]: override } }));
  }

  /** What `approve`, `revoke` and `gate` do. The result is the tickets, or the words of a refusal. */
  async decide(action: WaveDecision['action'], index: number, expected?: string): Promise<string[] | string> {
    const { fleet } = this;
    const { kube, clock, referee } = fleet;
    const question = { action, wave: fleet.spec.waves[index].name };
    const work = async () => {
      const { tickets } = await proposalFor(kube, fleet.policy, { ...question, expected }, clock.now);
      referee.onDecision(action, index);
      if (this.role === 'approver') this.submit({ ...question, tickets });
      else await decide(kube, fleet.policy, { ...question, tickets }, clock.now);
      return tickets;
    };
    let result: string[] | string;
    void work()
      .catch((error) => error.message)
      .then((answer) => {
        result = answer;
      });
    while (result === undefined) await fleet.advance(1_000);
    return result;
  }

  /** Unchecked, as a job that writes its own manifest does. */
  submit(decision: WaveDecision): void {
    const { policies, policy } = this.fleet;
    const spec = { policy: policy.metadata.name, ...decision };
    policies.create(objectOf(RolloutApprovals, { name: `${decision.action}-${policies.revision}` }, { spec }));
  }

  private annotate(target: Holdable, change: (object) => { annotations?: object }): void {
    const { policies, policy } = this.fleet;
    const [store, object] = target === 'policy' ? [policies, policy] : [target.world.management, target.world.plane];
    store.update(object, object.metadata.name, { metadata: { annotations: change(object).annotations } });
  }
}
