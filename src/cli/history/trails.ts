// Who did what, from the audit trails of control planes, pools and policies.
import { causeOf } from '../../api/cause.js';
import { Clusters } from '../../api/cluster.js';
import type { ControlPlane } from '../../api/control-plane.js';
import type { KubeObject } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import type { AuditEntry } from '../../api/records.js';
import type { RolloutPolicy } from '../../api/rollout-policy.js';
import { listed } from '../../api/text.js';
import type { Reader } from '../../clients/kube/kube.js';
import { readPolicies } from '../../control-plane/read/policies.js';
import { actionPhrase, auditing, concerns, lastOnHold, storedEntries, trailOf } from '../../objects/audit.js';
import { matches, type Subject, subjectsIn, usesClusterLabels, waveOf } from '../../rollout-policy/rules.js';
import { type Audit, inTimeOrder } from './step.js';

/** The entries of some trails, from a time on. */
export class Trails {
  private readonly read = new Set<KubeObject>();
  private readonly shown = new Map<AuditEntry, Audit>();

  constructor(private readonly since: number) {}

  of(object: KubeObject, entries = trailOf(object)): Audit[] {
    this.read.add(object);
    const { kind, metadata } = object;
    return entries
      .filter(({ at }) => Date.parse(at) >= this.since)
      .map((entry) => {
        const { at, action, subject, by, reason, controlPlanes } = entry;
        const audit = this.shown.get(entry) ?? {
          ...{ type: 'audit', at, action, subject, by, reason, controlPlanes, message: actionPhrase(entry) },
          object: { kind, namespace: metadata.namespace, name: metadata.name },
        };
        this.shown.set(entry, audit);
        return audit;
      });
  }

  /** Its own entries, those of any policy that name it, and what was done to the policy that selects it. */
  about(subject: Subject, policies: RolloutPolicy[]): Audit[] {
    const ofPolicies = policies.flatMap((policy) => {
      const selects = matches(policy.spec, subject);
      const entries = trailOf(policy).filter((entry) =>
        entry.uids === undefined ? selects && applies(entry, policy, subject) : concerns(entry, subject.plane),
      );
      return selects || entries[0] ? this.of(policy, entries) : [];
    });
    return [...this.of(subject.plane), ...ofPolicies];
  }

  /** Each entry that has been asked for, once. */
  all(): Audit[] {
    return inTimeOrder([...this.shown.values()]);
  }

  notes(): string[] {
    const names = [...this.read]
      .filter((object) => mayLack(object, this.since))
      .map(({ kind, metadata: { namespace, name } }) => `${kind} ${namespace ? `${namespace}/` : ''}${name}`);
    const subject = names.length > 1 ? `trails of ${listed(names)} are` : `trail of ${names[0]} is`;
    return names[0] ? [`The audit ${subject} full, so older entries are only in Quorate's log.`] : [];
  }
}

/** A policy's entry names no control plane if it is about a hold, or comes from a direct edit of a wave's annotation. */
function applies(entry: AuditEntry, policy: RolloutPolicy, subject: Subject): boolean {
  const created = Date.parse(subject.plane.metadata.creationTimestamp ?? '');
  const isEarlier = ({ at }: AuditEntry): boolean => Date.parse(at) < created;
  if (isEarlier(entry))
    return entry.action === 'hold' && entry === lastOnHold(trailOf(policy).filter(isEarlier), entry.subject);
  return entry.action === 'hold' || entry.action === 'resume' || entry.subject === waveOf(policy, subject).name;
}

/** A trail is limited in bytes too, so it counts as full when one more like its largest entry would push another out. */
function mayLack(object: KubeObject, since: number): boolean {
  const trail = trailOf(object);
  // A hold that stands outlives newer entries.
  if (trail.some(({ action, at }) => action !== 'hold' && Date.parse(at) < since)) return false;
  const [largest] = trail.toSorted((a, b) => JSON.stringify(b).length - JSON.stringify(a).length);
  if (!largest) return false;
  const grown: unknown[] = JSON.parse(auditing(object, [largest], 0)[Annotation.audit] ?? '[]');
  return grown.length <= storedEntries(object).length;
}

export interface Policies {
  policies: RolloutPolicy[];
  subjectOf(plane: ControlPlane): Subject;
  warnings: string[];
}

/** Never fails. Clusters are read only where a policy goes by them. */
export async function policiesFor(kube: Reader, namespace: string | undefined): Promise<Policies> {
  const { policies, error } = await readPolicies(kube);
  const warnings = error ? [`approvals, gates, halts and the holds of policies are left out: ${error}`] : [];
  const clusters = policies.some(usesClusterLabels)
    ? await kube.list(Clusters, { namespace }).catch((error: unknown) => {
        warnings.push(`the holds of policies that select by Cluster are left out: ${causeOf(error)}`);
        return [];
      })
    : [];
  return { policies, subjectOf: subjectsIn(clusters), warnings };
}
