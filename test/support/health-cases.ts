// Control planes and pools with statuses from the planners, and the health that each has for a GitOps tool.
import { Annotation, HANDED_OVER } from '../../src/api/names.js';
import { groupOf } from '../../src/api/resource.js';
import { OWN_CONDITIONS } from '../../src/control-plane/model/pause.js';
import { newCondition, withConditions } from '../../src/objects/conditions.js';
import { planPool } from '../../src/standalone/pool/plan.js';
import { now, viewOf } from './pool.js';
import { rke2Site } from './rke2/snapshot.js';
import { afterKubeletRestart, ago, booting, dead, drained, find, site, times } from './snapshot.js';
import { writtenStatus } from './written-status.js';

const saying = (object, ...desiredConditions) => ({
  ...object,
  status: { ...object.status, conditions: withConditions(object, desiredConditions, now) },
});
const edited = (object) => ({
  ...object,
  metadata: { ...object.metadata, generation: object.metadata.generation + 1 },
});
const withoutTemporal = (object) => saying(object, newCondition('TemporalUnavailable', true, 'TemporalUnavailable'));

/** Handed over, and so with upstream's `Paused`. */
function plane(snapshot, { paused = false } = {}) {
  const object = find(snapshot, 'KubeadmControlPlane') ?? find(snapshot, 'RKE2ControlPlane');
  object.metadata.annotations[Annotation.paused] = HANDED_OVER;
  object.status = saying(object, newCondition('Paused', true, 'Paused')).status;
  find(snapshot, 'Cluster').spec.paused = paused;
  return { ...object, status: writtenStatus(snapshot) };
}

function held(snapshot) {
  find(snapshot, 'KubeadmControlPlane').metadata.annotations[Annotation.hold] = 'audit';
  return snapshot;
}

function pool(workers, options = {}) {
  const view = viewOf(workers, options);
  view.pool.metadata.generation = 1;
  const { status, desiredConditions } = planPool(view);
  return saying({ ...view.pool, status }, ...desiredConditions);
}

/** As it stands in the first seconds of an outage, when no other condition has moved. */
function justCutOff(make) {
  const snapshot = { ...make(), workload: { error: 'refused', unreachableSince: ago(5) } };
  const settled = plane(make());
  find(snapshot, settled.kind).status = settled.status;
  return plane(snapshot);
}

/** With none of Quorate's conditions. */
function upstreams({ status, ...object }, { handedOver = false } = {}) {
  const conditions = status.conditions.filter(({ type }) => ![...OWN_CONDITIONS, 'Paused'].includes(type));
  const metadata = handedOver ? object.metadata : { ...object.metadata, annotations: {} };
  return { ...object, metadata, status: { ...status, conditions } };
}

const caughtUp = (object) => ({
  ...object,
  status: { ...object.status, observedGeneration: object.metadata.generation },
});

const leaving = () => site({ machines: [drained, ...times(3)] });

const planes = (make) => [
  ['just cut off', justCutOff(make), 'Progressing'],
  ['settled at an older generation', caughtUp(edited(plane(make()))), 'Progressing'],
  ['without one of its members', plane(make({ machines: [{}, {}, { member: false }] })), 'Progressing'],
  ['full', plane(make({ machines: [{}, {}, { member: { alarms: ['NOSPACE'] } }] })), 'Degraded'],
  ['settled under upstream', upstreams(plane(make())), 'Healthy'],
  ['unready under upstream', upstreams(plane(make({ machines: [{}, {}, dead] }))), 'Progressing'],
  ['handed over, and not looked at', upstreams(plane(make()), { handedOver: true }), 'Progressing'],
  ['settled', plane(make()), 'Healthy'],
  ['just edited', edited(plane(make())), 'Progressing'],
  ['short of a Machine', plane(make({ machines: times(2) })), 'Progressing'],
  ['waiting for its last Machine', plane(make({ machines: [{}, {}, booting] })), 'Progressing'],
  ['running without a scheduler', plane(make({ machines: [{}, {}, { failing: 'kube-scheduler' }] })), 'Progressing'],
  ['blocked', plane(make({ machines: [{}, {}, dead] })), 'Degraded'],
  ['blocked, and edited since', edited(plane(make({ machines: [{}, {}, dead] }))), 'Progressing'],
  ['paused with its Cluster', plane(make(), { paused: true }), 'Suspended'],
  ['without Temporal', withoutTemporal(plane(make())), 'Degraded'],
];
export const CASES = [
  ...planes(site),
  ...planes(rke2Site),
  ['due for an upgrade', plane(site({ spec: { version: 'v1.34.3' } })), 'Progressing'],
  ['due for an upgrade', plane(rke2Site({ spec: { version: 'v1.34.3+rke2r1' } })), 'Progressing'],
  ['restarting every kubelet', plane(afterKubeletRestart(site(), ['m1', 'm2', 'm3'])), 'Progressing'],
  ['restarting the kubelets that stay', plane(afterKubeletRestart(leaving(), ['m2', 'm3', 'm4'])), 'Progressing'],
  ['unready in all that stay', plane(afterKubeletRestart(leaving(), ['m2', 'm3', 'm4'], 90)), 'Degraded'],
  ['held in an upgrade', plane(held(site({ spec: { version: 'v1.34.3' } }))), 'Suspended'],
  ['settled', pool('n1 n2 n3'), 'Healthy'],
  ['scaled to zero', pool('', { spec: { replicas: 0 } }), 'Healthy'],
  ['just edited', edited(pool('n1 n2 n3')), 'Progressing'],
  ['rolling out', pool('o1 o2 n1'), 'Progressing'],
  ['held in a rollout', pool('o1 o2 n1', { spec: { paused: true } }), 'Suspended'],
  ['paused', pool('n1 n2 n3', { annotations: { [Annotation.paused]: '' } }), 'Suspended'],
  ['blocked', pool('n1', { plane: { wanted: 'v1.33.4' } }), 'Degraded'],
  ['failing a step', saying(pool('n1'), newCondition('StepFailed', true, 'StepFailed')), 'Degraded'],
].map(([name, object, health]) => ({ name, kind: object.kind, object: JSON.parse(JSON.stringify(object)), health }));

/** With the conditions and counters where upstream's conversion puts them. test/upstream compares it with the real one. */
export function inV1beta1(object) {
  const { observedGeneration, replicas, conditions, readyReplicas, availableReplicas, upToDateReplicas } =
    object.status;
  const legacy = object.kind === 'RKE2ControlPlane' ? undefined : object.status.deprecated?.v1beta1;
  const status = {
    observedGeneration,
    replicas,
    conditions: legacy?.conditions,
    readyReplicas: legacy?.readyReplicas,
    v1beta2: { conditions, readyReplicas, availableReplicas, upToDateReplicas },
  };
  return JSON.parse(JSON.stringify({ ...object, apiVersion: `${groupOf(object)}/v1beta1`, status }));
}
