// What the manifests do to one control plane.

import { type Cluster, Clusters } from '../api/cluster.js';
import type { ControlPlane } from '../api/control-plane.js';
import { Secrets } from '../api/core.js';
import type { KubeObject } from '../api/meta.js';
import { Label } from '../api/names.js';
import { clusterNameOf } from '../api/objects.js';
import { isA } from '../api/resource.js';
import { RolloutPolicies } from '../api/rollout-policy.js';
import { SNAPSHOT, type Snapshot } from '../api/snapshot.js';
import { listed } from '../api/text.js';
import { distroFor } from '../control-plane/check/control-plane.js';
import type { Manifest } from '../control-plane/check/objects.js';
import { creating, inManagement, merged } from '../control-plane/forecast/edits.js';
import { type Forecast, forecast } from '../control-plane/forecast/forecast.js';
import { beforeCreation, type Proposal, planeIn, propose, refusalsOf } from '../control-plane/forecast/proposal.js';
import { droppedByRollout } from '../control-plane/handover/dropped.js';
import { quorateHasBegun } from '../control-plane/handover/takeover.js';
import type { Distro } from '../control-plane/model/model.js';
import { unusablePolicy } from '../control-plane/model/unusable-policy.js';
import { observe } from '../control-plane/observe/observation.js';
import { plan } from '../control-plane/plan.js';
import { holdKeys } from '../objects/hold.js';
import { holdsOn } from '../rollout-policy/override.js';
import { lostWave, policiesOf, type Subject } from '../rollout-policy/rules.js';
import { progressOf } from '../rollout-policy/turn.js';
import { type ClusterEdit, clusterEdit, clusterNameFor } from './cluster.js';
import { checkIdentity, type Named } from './files.js';
import { countsOf, InvalidManifest, type Item, keyOf, NO_MACHINES, refuse, type Target } from './item.js';
import { placeUnder } from './policies.js';
import type { Sources } from './sources.js';
import { templateEdits, withTemplate } from './templates.js';
import { changesForPlane, isIncomplete, NOT_PREDICTED, planeUnder } from './topology.js';

const NOT_OURS = 'Quorate does not run this control plane, or has not begun to. This is what it would do.';

export interface PlaneEdit {
  stored?: ControlPlane;
  after: ControlPlane;
  manifest?: Named;
  cluster: ClusterEdit;
  changes: Item['changes'];
}

export function storedPlane({ kube }: Sources, { kind, namespace, name }: Target): Promise<ControlPlane | undefined> {
  return kube.get((distroFor(kind) as Distro).controlPlanes, { namespace, name });
}

/** It reads the management cluster alone. Undefined where neither that nor the manifests have the control plane. */
export async function planeEdit(sources: Sources, target: Target): Promise<PlaneEdit | undefined> {
  const { files, now } = sources;
  const { namespace } = target;
  const manifest = files.get(target);
  if (manifest) checkIdentity(manifest);
  const stored = await storedPlane(sources, target);
  if (manifest) refuse(refusalsOf(manifest, stored));
  if (!stored && !manifest) return undefined;
  const clusterName = (stored && clusterNameOf(stored)) ?? (await clusterNameFor(sources, target));
  const cluster = clusterName ? await clusterEdit(sources, namespace, clusterName) : { changes: [] };

  const alone = stored
    ? { ...SNAPSHOT, takenAt: new Date(now).toISOString(), management: [stored] }
    : unborn(manifest as Named, cluster.after, now);
  const { snapshot, changes } = proposalFor(alone, { manifest, cluster }, []);
  // Cluster API adds this label, and a policy may select by it.
  const labels = stored ? undefined : { [Label.clusterName]: clusterName };
  const after = merged(planeIn(snapshot) as ControlPlane, { metadata: { labels } });
  return { stored, after, manifest, cluster, changes: [...changes, ...changesForPlane(cluster)] };
}

/** Undefined where the manifests change nothing about it. */
export async function planeItem(sources: Sources, edit: PlaneEdit): Promise<Item | undefined> {
  const { stored, after, manifest, cluster, changes } = edit;
  const subject = { plane: after, cluster: cluster.after };
  const templates = await templateEdits(sources, after);
  const { notes: pacingNotes, ...pacing } = pacingOf(
    sources,
    subject,
    stored && { plane: stored, cluster: cluster.before },
  );
  const isEdited = !stored || changes.length > 0;
  const isForecast = isEdited || templates.created.length > 0;
  if (!isForecast && templates.notes.length === 0 && !pacing.differs) return undefined;

  const { notes, ...outcome } = isForecast
    ? await outcomeOf(sources, edit, templates.created)
    : { machines: NO_MACHINES, end: pacing.stop, notes: pacing.pending };
  const incomplete = isIncomplete(changes) || undefined;
  return {
    kind: after.kind,
    namespace: after.metadata.namespace,
    name: after.metadata.name,
    cluster: cluster.after?.metadata.name,
    file: manifest?.file,
    action: stored ? (isEdited ? 'change' : 'none') : 'create',
    changes,
    ...pacing.keys,
    ...outcome,
    incomplete,
    notes: [...notes, ...templates.notes, ...pacingNotes, ...(incomplete ? [NOT_PREDICTED] : [])],
  };
}

function unborn(manifest: Named, cluster: Cluster | undefined, now: number): Snapshot {
  const { namespace = '' } = manifest;
  const present = cluster && beforeCreation(manifest, [asManifest(cluster)], namespace, now);
  if (!present)
    throw new InvalidManifest(
      `${manifest.file}: ${keyOf(manifest)}: no Cluster refers to it, in the files or in its namespace`,
    );
  return present;
}

function asManifest(object: KubeObject): Manifest {
  return { file: '', apiVersion: object.apiVersion, kind: object.kind, name: object.metadata.name, body: object };
}

function proposalFor(
  present: Snapshot,
  { manifest, cluster }: Pick<PlaneEdit, 'manifest' | 'cluster'>,
  others: Manifest[],
): Proposal {
  const proposal = manifest
    ? propose(present, manifest, others)
    : { snapshot: present, changes: [], notComparable: [], notes: [] };
  const plane = planeUnder(planeIn(proposal.snapshot) as ControlPlane, cluster);
  return { ...proposal, snapshot: inManagement(proposal.snapshot, [creating(plane)]) };
}

async function outcomeOf(
  { kube, files, policies, presentOf, now }: Sources,
  edit: PlaneEdit,
  templates: KubeObject[],
): Promise<Forecast & Pick<Item, 'machines' | 'droppedByRollout' | 'notes'>> {
  const { stored, after, manifest, cluster } = edit;
  const read = stored ? await presentOf(stored) : unborn(manifest as Named, cluster.after, now);
  const management = read.management.flatMap((object): KubeObject[] => {
    if (isA(RolloutPolicies, object)) return [];
    if (!isA(Clusters, object) || !cluster.after) return [object];
    const {
      metadata: { labels, annotations },
      spec,
    } = cluster.after;
    return [{ ...object, metadata: { ...object.metadata, labels, annotations }, spec } as Cluster];
  });
  const present = { ...read, management: [...management, ...policies.after, ...templates] };
  const secrets = files.in(after.metadata.namespace).filter(({ kind }) => kind === Secrets.kind);
  const { snapshot, notes } = await withTemplate(kube, present, (one) => proposalFor(one, edit, secrets));

  const [result, { state, outdated }] = [forecast(snapshot), plan(observe(snapshot))];
  const machines = countsOf(state.active.length, outdated.length, state.desired.replicas);
  // Steps also replace what is not outdated yet: for a repair, or at a later `rollout.after`.
  const [created, deleted, updated = 0] = ['createMachine', 'deleteMachine', 'updateMachine'].map(
    (action) => result.steps.filter((step) => step.action === action).length,
  );
  return {
    ...result,
    machines: { ...machines, replace: Math.max(machines.replace - updated, Math.min(created ?? 0, deleted ?? 0)) },
    droppedByRollout: droppedByRollout(state),
    notes: [
      ...(stored && !quorateHasBegun(stored) ? [NOT_OURS] : []),
      ...(result.mayUpdateInPlace ? [`May be updated in place: ${listed(result.mayUpdateInPlace)}.`] : []),
      ...notes,
    ],
  };
}

interface PacingEdit {
  keys: Pick<Item, 'policy' | 'wave' | 'previous' | 'hold' | 'holds'>;
  differs: boolean;
  notes: string[];
  /** These two are of a rollout that is due already, by the control plane's own record. */
  pending: string[];
  stop?: Forecast['end'];
}

function pacingOf({ policies }: Sources, subject: Subject, earlier: Subject | undefined): PacingEdit {
  const standing = (all: typeof policies.after, one: Subject) => {
    const own = policiesOf(all, one);
    const { hold, holds } = holdKeys(holdsOn({ plane: one.plane, policies: own }));
    return { own, place: placeUnder(all, one), hold, holds, fault: unusablePolicy({ policies: own }) };
  };
  const [is, was] = [standing(policies.after, subject), earlier && standing(policies.before, earlier)];
  const moves = was !== undefined && (was.place.policy !== is.place.policy || was.place.wave !== is.place.wave);
  const progress = progressOf(subject.plane);
  const isDue = progress !== undefined && progress.left > 0;
  const [policy] = is.own;
  const isLost = policy ? lostWave(policy, subject, progress) !== undefined : moves;
  const lost = { code: 'PolicyMissing', reason: 'Its rollout would lose the policy or the wave that paces it.' };
  const obstacle = isDue ? (is.fault ?? (isLost ? lost : undefined)) : undefined;
  return {
    keys: { ...is.place, previous: moves ? was.place : undefined, hold: is.hold, holds: is.holds },
    differs: moves || was?.hold !== is.hold || was?.fault?.reason !== is.fault?.reason,
    notes: [
      ...(is.fault ? [is.fault.reason] : []),
      ...(was?.hold !== undefined && is.hold === undefined ? ['It is held now, and would no longer be.'] : []),
    ],
    pending: isDue ? ['It has a rollout to finish, whatever the files say.'] : [],
    stop: obstacle && { state: 'blocked', reason: obstacle.code, message: obstacle.reason },
  };
}
