// `history policy/NAME`
import { subjectsUnder } from '../../../activities/pacing/requests.js';
import { refOf } from '../../api/objects.js';
import type { RolloutPolicy } from '../../api/rollout-policy.js';
import type { Kube } from '../../clients/kube/kube.js';
import { matches, waveOf, wavesOf } from '../../rollout-policy/rules.js';
import { type Item, operationsIn } from './items.js';
import { runsOfFleet } from './listing.js';
import type { Question, Report, Trail } from './report.js';
import { auditTable, operationTable, paragraphs, stepSections } from './text.js';
import { Trails } from './trails.js';

interface Rollouts {
  /** By the wave that each control plane is in now. */
  waves: { name: string; items: Item[] }[];
}

export async function policyReport(
  kube: Kube,
  policy: RolloutPolicy,
  { steps, since }: Question,
): Promise<Report<Trail & { kind: string; name: string }, Rollouts>> {
  const members = (await subjectsUnder(kube, policy, 'person')).filter((one) => matches(policy.spec, one));
  const trails = new Trails(since);
  const own = trails.of(policy);
  const audit = steps ? new Map(members.map((one) => [refOf(one.plane).uid, trails.about(one, [policy])])) : undefined;
  const { name, creationTimestamp = '' } = policy.metadata;
  return {
    known: { kind: policy.kind, name, audit: own, notes: trails.notes() },
    warnings: [],
    async read({ client }) {
      const planes = members.map(({ plane }) => plane);
      // It has paced no rollout that ended before it existed.
      const wanted = { planes, since: Math.max(since, Date.parse(creationTimestamp) || since), audit };
      const { items } = await operationsIn(client, await runsOfFleet(client, { planes }), wanted);
      const waves = new Map(members.map((one) => [refOf(one.plane).uid, waveOf(policy, one).index]));
      const rolloutsIn = (index: number): Item[] =>
        items.filter(({ saga, uid }) => saga === 'rollout' && waves.get(uid) === index);
      return { waves: wavesOf(policy).map((wave, index) => ({ name: wave.name, items: rolloutsIn(index) })) };
    },
    lines(_, recorded) {
      const sections = recorded?.waves.map(({ name: wave, items }) => {
        const lines = steps ? stepSections({ items }) : operationTable(items, ['namespace', 'name']);
        return items[0]
          ? [`Wave ${wave}:`, ...lines.map((line) => line && `  ${line}`)]
          : [`Wave ${wave}: no rollout.`];
      });
      const trail = own[0] ? auditTable(own, false) : [`RolloutPolicy ${name} has no such audit entry.`];
      return paragraphs(trail, ...(sections ?? []));
    },
  };
}
