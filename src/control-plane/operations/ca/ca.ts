// Each phase writes the Secrets, outdates every Machine, and waits for the workers and a backup. Rollouts do the rest.
import { BackupAnnotation } from '../../../api/backup.js';
import type { CaPhase, CaProgress } from '../../../api/ca.js';
import { Annotation, PacedWait } from '../../../api/names.js';
import { annotationOf } from '../../../api/objects.js';
import { restoreClaimOf } from '../../../api/restore.js';
import { argument } from '../../../api/text.js';
import { SKEW_MS } from '../../../objects/clock.js';
import { timestamp } from '../../../objects/conditions.js';
import { heldSentence } from '../../../objects/hold.js';
import { type Next, wait } from '../../../objects/step.js';
import { annotate } from '../../../objects/write.js';
import { holdsInForce, isOverridden } from '../../../rollout-policy/override.js';
import { scheduleAt } from '../../../rollout-policy/windows.js';
import { liveIntent } from '../../machines/intent.js';
import { awaitBackupSince } from '../../model/backup.js';
import {
  allowedPhase,
  awaitsPools,
  caProgressOf,
  caRequestOf,
  hasCaBundle,
  lostCaChange,
  markOf,
  openCaProgress,
  phaseAfter,
  phaseBack,
  purposesIn,
} from '../../model/ca.js';
import { addOnChange } from '../../model/due-change.js';
import type { ControlPlaneState, Housekeeping } from '../../model/model.js';
import type { Operation } from '../../model/operation.js';
import { unusablePolicy } from '../../model/unusable-policy.js';
import { caRefusal } from './refusal.js';

/** Each check lists every Node of the cluster, and workers may take days. */
const CHECK_MS = { least: 10_000, most: 10 * 60_000 };

export const caRotation: Operation = {
  name: 'caRotation',
  status: (s) =>
    openCaProgress(s.plane) || duePhase(s) ? 'open' : caProgressOf(s.plane)?.phase === 'dropNew' ? 'abandoned' : 'done',
  cause: (s) =>
    `the ${(openCaProgress(s.plane)?.phase ?? duePhase(s)) === 'renew' ? 'renewal' : 'rotation'} of the CAs was asked for`,
  progress(s) {
    const phase = openCaProgress(s.plane)?.phase;
    return phase && phase !== 'renew' ? `Phase ${phase}` : undefined;
  },
  next(s) {
    const step = waitOf(s);
    // These may last for weeks, and an upgrade meanwhile needs its CoreDNS.
    const yields = (step?.code === 'CaApproval' || step?.code === 'CaWorkers') && addOnChange(s);
    return step && !yields ? { ...step, idle: true } : undefined;
  },
  housekeeping: (s, next) =>
    s.workload.known ? [afterRestore(s) ?? writing(s) ?? beginning(s, next) ?? advancing(s, next) ?? []].flat() : [],
  advice(s) {
    const phase = allowedPhase(s.plane);
    const refusal = phase && caRefusal(s, phase);
    return [
      refusal && `The request in ${Annotation.caRequest} is refused: ${refusal}.`,
      phase ? undefined : lostCaChange(s),
    ];
  },
  recheckAt(s) {
    const open = openCaProgress(s.plane);
    return [open?.stage === 'workers' ? checkAt(open) : undefined];
  },
};

export function duePhase(s: ControlPlaneState): CaPhase | undefined {
  const phase = allowedPhase(s.plane);
  return phase && !caRefusal(s, phase) ? phase : undefined;
}

/** Asked only while every Machine is well and current. */
function waitOf(s: ControlPlaneState): Next | undefined {
  const [open, due] = [openCaProgress(s.plane), duePhase(s)];
  if (due) return caPacing(s) ?? wait('CaPhase', `The phase ${due} of the CAs' change begins.`, { poll: true });
  if (!open) return undefined;
  const { phase, stage, clients, backupAfter = '' } = open;
  const { namespace, name } = s.plane.metadata;
  const command = `quorate ca ${phase === 'renew' ? 'renew' : 'rotate'} -n ${argument(namespace)} ${argument(name)}`;
  if (stage === 'done')
    return wait(
      'CaApproval',
      `The phase ${phase} of the CA rotation is done. To go on with ${phaseAfter(phase)}, run: ${command}`,
    );
  if (stage === 'workers' && clients?.workers) {
    const paced = awaitsPools(s.plane) && caPacing(s);
    if (paced) return paced;
    const how = caRequestOf(s.plane)?.replaceWorkers
      ? 'Quorate asks their MachineDeployments to roll out, once. Replace any that stay.'
      : `Replace them after ${open.replacedAt}, or run: ${command} --replace-workers`;
    return wait(
      'CaWorkers',
      `Waiting for the workers that are older than the phase ${phase}: ${clients.names}. Delete any Node whose host has gone. ${how}`,
    );
  }
  if (stage === 'workers' && clients?.tokensUntil)
    return wait(
      'CaTokens',
      `Waiting until ${clients.tokensUntil}, when every Pod has a token of the new key. Restarting the older Pods ends that.`,
    );
  const backup =
    stage === 'backup' && annotationOf(s.plane, BackupAnnotation.skip) !== markOf(open)
      ? awaitBackupSince(s, Date.parse(backupAfter), `at the end of the phase ${phase}`)
      : undefined;
  return backup ?? wait('CaPhase', `The phase ${phase} of the CAs' change goes on.`, { poll: true });
}

/** A phase reaches clients and repairs as soon as its Secrets are written, so it waits as its first Machine would. */
function caPacing(s: ControlPlaneState): Next | undefined {
  const holds = holdsInForce(s);
  if (holds[0]) return wait(PacedWait.held, heldSentence(s.plane, holds));
  if (s.policiesUnread)
    return wait('PolicyUnread', `RolloutPolicies could not be read: ${s.policiesUnread}.`, { poll: true });
  const unusable = unusablePolicy(s);
  if (unusable) return unusable;
  const closed = s.policies.map(({ spec }) => scheduleAt(spec.windows, s.now)).find(({ open }) => !open);
  return closed && !isOverridden(s)
    ? wait(PacedWait.window, 'Waiting for a maintenance window, to change the CAs.', { until: closed.opensAt })
    : undefined;
}

/**
 * Boot data is rendered once, so a phase begins only while no Machine is on its way. The way back waits for none, since
 * a join that fails may be the reason for it: such a Machine is outdated by it, and what it was given is still trusted.
 */
function beginning(s: ControlPlaneState, next: Next): Housekeeping | undefined {
  const [phase, open] = [duePhase(s), openCaProgress(s.plane)];
  const goesBack = open !== undefined && phase === phaseBack(open.phase);
  if (!phase || liveIntent(s) || caPacing(s) || !(goesBack || next.code === 'CaPhase')) return undefined;
  return { name: 'beginCaPhase', summary: `Begin the phase ${phase} of the CAs' change`, prerequisite: false };
}

/** No Machine is made while only some of these are written. */
function writing(s: ControlPlaneState): Housekeeping | undefined {
  const open = openCaProgress(s.plane);
  if (open?.stage !== 'secrets') return undefined;
  const written = purposesIn(s, open.phase).every(
    (purpose) => s.secret(purpose)?.metadata.annotations?.[Annotation.caPhase] === markOf(open),
  );
  return written
    ? {
        name: 'publishCas',
        summary: `Write the CAs of the phase ${open.phase} to cluster-info and the kubeconfig`,
        prerequisite: true,
      }
    : { name: 'writeCas', summary: `Write the Secrets of the phase ${open.phase}`, prerequisite: true };
}

/** Restored data has the cluster-info of its own time, from which a joining host takes what it trusts. */
function afterRestore(s: ControlPlaneState): Housekeeping | undefined {
  const claim = restoreClaimOf(s.plane);
  const stale = claim?.restored && annotationOf(s.plane, Annotation.caPublishedFor) !== claim.uid;
  if (!stale || !(caProgressOf(s.plane) || hasCaBundle(s)) || openCaProgress(s.plane)?.stage === 'secrets')
    return undefined;
  return { name: 'publishCas', summary: 'Write the present CAs to the restored cluster-info', prerequisite: true };
}

function advancing(s: ControlPlaneState, next: Next): Housekeeping | undefined {
  const open = openCaProgress(s.plane);
  if (!open || duePhase(s) || !['CaPhase', 'CaWorkers', 'CaTokens'].includes(next.code ?? '')) return undefined;
  const record = (summary: string, change: Partial<CaProgress>, more = {}): Housekeeping => ({
    name: 'recordCaProgress',
    summary,
    prerequisite: false,
    effects: [annotate(s.plane, { [Annotation.caProgress]: JSON.stringify({ ...open, ...change }), ...more })],
  });
  if (open.stage === 'controlPlane')
    return record(`Record that the control plane has the CAs of the phase ${open.phase}`, {
      stage: 'workers',
      // Other clocks say when a worker was made.
      replacedAt: timestamp(s.now + SKEW_MS),
    });
  if (open.stage === 'backup') return record(`End the phase ${open.phase}`, { stage: 'done' });
  if (open.stage !== 'workers') return undefined;
  const { phase, clients, replacedAt = '' } = open;
  if (clients && !clients.workers && !clients.tokensUntil) {
    const ended = record(
      `Record that every worker has the CAs of the phase ${phase}`,
      { stage: 'backup', clients: undefined, backupAfter: timestamp(s.now) },
      { [BackupAnnotation.request]: markOf(open) },
    );
    return phaseAfter(phase)
      ? ended
      : { ...ended, name: 'forgetUnusedCas', summary: 'Remove the certificates and keys that are no longer in use' };
  }
  const older = `older than the phase ${phase}`;
  if (clients?.workers && awaitsPools(s.plane) && Date.parse(replacedAt) <= s.now)
    return { name: 'rollWorkerPools', summary: `Roll the pools of workers that are ${older}`, prerequisite: false };
  return checkAt(open) <= s.now
    ? { name: 'checkCaClients', summary: `Look for workers and tokens that are ${older}`, prerequisite: false }
    : undefined;
}

function checkAt({ clients, replacedAt = '' }: CaProgress): number {
  if (!clients) return 0;
  const at = Date.parse(clients.at);
  return at + Math.min(CHECK_MS.most, Math.max(CHECK_MS.least, (at - Date.parse(replacedAt)) / 10));
}
