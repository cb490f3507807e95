// What the planner knows of a renewal or a rotation of the CAs.
import { CA_SEQUENCES, type CaPhase, CaProgress, CaRequest } from '../../api/ca.js';
import type { KubeObject } from '../../api/meta.js';
import { Annotation, Label, type SecretPurpose } from '../../api/names.js';
import { annotationOf } from '../../api/objects.js';
import { recordOf } from '../../api/records.js';
import type { Observation, Replica } from './model.js';

export const CA_FIELD = `metadata.annotations[${Annotation.caProgress}]`;

export function caProgressOf(plane: KubeObject): CaProgress | undefined {
  return recordOf(plane, Annotation.caProgress, CaProgress);
}

export function sequenceOf(phase: CaPhase): CaPhase[] {
  return CA_SEQUENCES.find((phases) => phases.includes(phase)) ?? [];
}

export function phaseAfter(phase: CaPhase): CaPhase | undefined {
  return sequenceOf(phase)[sequenceOf(phase).indexOf(phase) + 1];
}

/** Undefined where the phase cannot be undone, or is itself on the way back. */
export function phaseBack(phase: CaPhase): CaPhase | undefined {
  return phase === 'sign' ? 'signWithOld' : phase === 'trust' ? 'dropNew' : undefined;
}

/** The one that has begun and not ended. */
export function openCaProgress(plane: KubeObject): CaProgress | undefined {
  const progress = caProgressOf(plane);
  return progress?.stage === 'done' && !phaseAfter(progress.phase) ? undefined : progress;
}

/** Of the one that is open, or else of one that has yet to begin. */
export function caRequestOf(plane: KubeObject): CaRequest | undefined {
  const [request, open] = [recordOf(plane, Annotation.caRequest, CaRequest), openCaProgress(plane)];
  if (!request || request.cluster !== annotationOf(plane, Annotation.clusterUid)) return undefined;
  if (open) return request.id === open.id ? request : undefined;
  return request.id === caProgressOf(plane)?.id || sequenceOf(request.upTo).includes('dropNew') ? undefined : request;
}

/** The phase that a person has allowed to begin next. Only the way back cuts one short. */
export function allowedPhase(plane: KubeObject): CaPhase | undefined {
  const [request, open] = [caRequestOf(plane), openCaProgress(plane)];
  if (!request) return undefined;
  const allowed = sequenceOf(request.upTo).slice(0, sequenceOf(request.upTo).indexOf(request.upTo) + 1);
  if (!open) return allowed[0];
  const next = [phaseBack(open.phase), open.stage === 'done' ? phaseAfter(open.phase) : undefined];
  return next.find((phase) => phase && allowed.includes(phase));
}

/** A person has let Quorate roll the MachineDeployments, and it has yet to do so in this phase. */
export function awaitsPools(plane: KubeObject): boolean {
  return caRequestOf(plane)?.replaceWorkers === true && !openCaProgress(plane)?.poolsRolled;
}

/** What marks the Secrets and the Machines of one phase. */
export function markOf({ id, phase }: Pick<CaProgress, 'id' | 'phase'>): string {
  return `${id}.${phase}`;
}

/** What a new Machine gets, once the phase's Secrets are all written. */
export function machineMark(plane: KubeObject): string | undefined {
  const open = openCaProgress(plane);
  return open && open.stage !== 'secrets' ? markOf(open) : undefined;
}

export function isOfEarlierPhase(plane: KubeObject, machine: KubeObject): boolean {
  const open = openCaProgress(plane);
  return open?.stage === 'controlPlane' && annotationOf(machine, Annotation.caPhase) !== markOf(open);
}

/** By the Secret and not by the phase, so that it also holds for Secrets that have come back from a backup. */
export function hasCaBundle({ secret }: Pick<Observation, 'secret'>): boolean {
  return secret('ca')?.metadata.labels?.[Label.caBundle] !== undefined;
}

/** An external etcd's CA is not ours. A renewal keeps every key, and so has nothing to do for service accounts. */
export function purposesIn({ desired }: Pick<Observation, 'desired'>, phase: CaPhase): SecretPurpose[] {
  return desired.secrets
    .filter(({ make }) => make === 'authority' || (make === 'keyPair' && phase !== 'renew'))
    .map(({ purpose }) => purpose);
}

/** The record is gone, as when a tool replaces the object, while the Secret and the hosts still show a change under way. */
export function lostCaChange(s: Pick<Observation, 'plane' | 'secret' | 'replicas'>): string | undefined {
  const written = s.secret('ca')?.metadata.annotations?.[Annotation.caPhase];
  const isBehind = ({ machine }: Replica): boolean =>
    (annotationOf(machine, Annotation.caPhase) ?? written) !== written;
  if (openCaProgress(s.plane) || !(hasCaBundle(s) || (written && s.replicas.some(isBehind)))) return undefined;
  return 'A change of its CAs did not end, and an earlier CA may still be trusted. Run quorate ca rotate.';
}
