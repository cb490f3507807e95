// What a person is shown before a phase begins.
import { setTimeout as sleep } from 'node:timers/promises';
import { olderTokenSecrets, olderWorkers } from '../../../activities/control-plane/ca/clients.js';
import { certificateRefusal, pinRefusal } from '../../../activities/control-plane/ca/keys.js';
import type { CaPhase } from '../../api/ca.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { refOf } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import type { Kube } from '../../clients/kube/kube.js';
import { WorkloadPool } from '../../clients/workload/pool.js';
import { openCaProgress } from '../../control-plane/model/ca.js';
import { observe } from '../../control-plane/observe/observation.js';
import { caRefusal } from '../../control-plane/operations/ca/refusal.js';
import { plan } from '../../control-plane/plan.js';
import { readControlPlane } from '../../control-plane/read/read.js';
import { timestamp } from '../../objects/conditions.js';

export interface Preview {
  /** Those that have yet to begin. */
  phases: CaPhase[];
  /** The workers that a phase has to replace. */
  workers: string[];
  /** Secrets with a service account token that a drop would end. */
  tokenSecrets: string[];
}

const EFFECTS: Record<CaPhase, string> = {
  renew:
    'new CA certificates with the same keys. Every client goes on working until its copy of the old certificate expires.',
  trust: 'new keys are made and trusted beside the old ones, which go on signing. Nothing breaks.',
  sign: 'the new keys sign. A client that trusts only the old CA breaks, such as a kubeconfig from before the phase trust, and so does an outside verifier of service account tokens that lacks the new key.',
  drop: 'the old keys are no longer trusted. Every client certificate and token from before the phase sign breaks, and there is no way back.',
  signWithOld: 'the old keys sign again, and both stay trusted. Nothing breaks.',
  dropNew: 'the new keys are given up. Every client certificate and token that they have signed breaks.',
};

export async function previewOf(management: Kube, plane: ControlPlane, phases: CaPhase[]): Promise<Preview> {
  const workloads = new WorkloadPool(management);
  try {
    const reads = await readControlPlane({ management, workloads, now: Date.now, sleep }, refOf(plane));
    if (!reads) throw new Error('it no longer exists');
    const context = { ...reads, plan: plan(observe(reads.snapshot)) };
    const [{ state: s }, [first], open] = [context.plan, phases, openCaProgress(plane)];
    const refusal =
      first &&
      (caRefusal(s, first) ??
        (open ? await pinRefusal(management, context, first) : certificateRefusal(context, first)));
    if (refusal) throw new Error(refusal);
    if (!reads.workload)
      throw new Error(`its cluster cannot be read${s.workload.known ? '' : `: ${s.workload.cause}`}`);
    const later = timestamp(Date.now() + 60_000);
    const progress = !first && open?.replacedAt ? open : { id: '', phase: first ?? 'renew', replacedAt: later };
    const workers = await olderWorkers(management, reads.workload.kube, s, progress);
    const signed = open?.phase === 'sign' || open?.phase === 'signWithOld';
    const drops = phases.includes('drop') || (phases.includes('dropNew') && open?.phase !== 'trust');
    const tokenSecrets = drops
      ? await olderTokenSecrets(reads.workload.kube, (signed && open.replacedAt) || later)
      : [];
    return { phases, workers: workers.map(({ name }) => name).sort(), tokenSecrets };
  } finally {
    workloads.close();
  }
}

export function previewLines({ phases, workers, tokenSecrets }: Preview, replaceWorkers: boolean): string[] {
  const how = replaceWorkers
    ? 'Their MachineDeployments are rolled, and any others are waited for.'
    : 'They are waited for, unless you add --replace-workers.';
  return [
    ...phases.map((phase) => `Phase ${phase}: ${EFFECTS[phase]}`),
    ...(phases[0]
      ? [`${phases[1] ? 'Each phase' : 'It'} replaces every control plane Machine, as holds and windows allow.`]
      : []),
    ...(workers[0] ? [`These workers have to be replaced too: ${listed(workers)}. ${how}`] : []),
    ...(tokenSecrets[0]
      ? [
          `These Secrets may hold a token of the key that is dropped. Delete and create each again, once the other key signs: ${tokenSecrets.join(', ')}`,
        ]
      : []),
  ];
}
