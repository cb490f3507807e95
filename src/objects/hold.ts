// The holds on a control plane, a pool or a policy. Each is one annotation, so they stack.
import type { KubeObject } from '../api/meta.js';
import { Annotation, Prefix } from '../api/names.js';
import { hasAnnotation } from '../api/objects.js';
import { MachineDeployments } from '../api/pool.js';
import { RolloutPolicies } from '../api/rollout-policy.js';
import type { Hold } from '../api/temporal/standing.js';
import { argument } from '../api/text.js';
import { type Annotations, auditing, holdAnnotation, lastOnHold, shownReason, trailOf } from './audit.js';
import { memoize } from './compare.js';

/** What Kubernetes allows after the prefix of an annotation. */
export const HOLD_NAME = /^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i;

export function isHoldAnnotation(key: string): boolean {
  return key === Annotation.hold || key.startsWith(Prefix.hold);
}

/** The one without a name comes first. */
export const holdsOf = memoize((object: KubeObject): Hold[] => {
  const policy = object.kind === RolloutPolicies.kind ? object.metadata.name : undefined;
  return Object.entries(object.metadata.annotations ?? {})
    .filter(([key]) => isHoldAnnotation(key))
    .map(([key, text]): Hold => {
      const [name, reason] = [key === Annotation.hold ? undefined : key.slice(Prefix.hold.length), shownReason(text)];
      const last = lastOnHold(trailOf(object), name);
      const placed = last?.action === 'hold' && (last.reason ?? '') === reason ? last : undefined;
      return { name, reason, by: placed?.by, at: placed?.at, policy };
    })
    .sort((a, b) => (a.name ?? '').localeCompare(b.name ?? ''));
});

export function hasHold(object: KubeObject): boolean {
  return holdsOf(object).length > 0;
}

/** The keys that JSON output has for them. A lone hold without a name gives its bare reason. */
export function holdKeys(holds: Hold[]): { hold?: string; holds?: Hold[] } {
  const text = ({ policy, name, reason }: Hold): string =>
    [policy && `policy/${policy}`, name, reason].filter(Boolean).join(': ');
  return holds.length > 0 ? { hold: holds.map(text).join('; '), holds } : {};
}

export function holdTitle({ name, policy }: Hold): string {
  return `hold${name ? ` ${name}` : ''}${policy ? ` on RolloutPolicy ${policy}` : ''}`;
}

/** What a wait says. Whoever reads it may not be who placed the hold, so the commands name each one. */
export function heldSentence(object: KubeObject, holds: Hold[]): string {
  const { hold } = holdKeys(holds);
  const commands = holds.map((one) => resumeCommand(object, one)).join('; ');
  return `The rollout is held${hold && `: ${JSON.stringify(hold)}`}. To go on, run: ${commands}`;
}

export function resumeCommand({ kind, metadata }: KubeObject, { policy, name }: Partial<Hold> = {}): string {
  const own = `-n ${argument(metadata.namespace)} ${kind === MachineDeployments.kind ? 'pool/' : ''}${argument(metadata.name)}`;
  return `quorate resume ${policy ? `policy/${argument(policy)}` : own}${name ? ` --name ${HOLD_NAME.test(name) ? name : 'NAME'}` : ''}`;
}

export interface HoldRequest {
  name?: string;
  reason: string;
  by?: string;
}

export interface ResumeRequest extends Partial<HoldRequest> {
  /** Without a name: the person's own, failing that anybody's that has no name, or every one. */
  which: 'own' | 'unnamed' | 'all';
}

/** The name that a person's hold gets when somebody else's has none. */
function nameFor(by = ''): string {
  return (
    by
      .replace(/[^\w.-]+/g, '-')
      .slice(-63)
      .replace(/^[_.-]+|[_.-]+$/g, '') || 'anonymous'
  );
}

/** Somebody whose name is not known cannot be told from whoever has used kubectl. */
function ownHolds(object: KubeObject, by: string | undefined): Hold[] {
  return holdsOf(object).filter((hold) => hold.by === by && (hold.name ? hold.name === nameFor(by) : by));
}

/** A person who has a hold here, or has lifted one since the unnamed one was placed, does not mean a colleague's. */
function mayMeanAnother(object: KubeObject, by: string | undefined): boolean {
  const trail = trailOf(object);
  const since = trail.slice(trail.findLastIndex(({ action, subject }) => action === 'hold' && !subject) + 1);
  return (
    !by || ![...holdsOf(object), ...since.filter(({ action }) => action === 'resume')].some((one) => one.by === by)
  );
}

/** No annotations where it is so already. `replaced` had the same name, and another reason. */
export function placing(
  object: KubeObject,
  { name: given, reason, by }: HoldRequest,
  now: number,
): { name?: string; replaced?: Hold; annotations?: Annotations } {
  const holds = holdsOf(object);
  const [own = by ? undefined : holds.find((hold) => !hold.name && hold.reason === reason)] = ownHolds(object, by);
  const name = given ?? (own ? own.name : hasAnnotation(object, Annotation.hold) ? nameFor(by) : undefined);
  const present = holds.find((hold) => hold.name === name);
  const isSame = present?.reason === shownReason(reason);
  // To hold again ends an override, and a policy does not know whether a member has one.
  const mayBeOverridden = object.kind === RolloutPolicies.kind || hasAnnotation(object, Annotation.override);
  if (isSame && !mayBeOverridden) return { name };
  const entry = auditing(object, [{ action: 'hold', subject: name, by, reason }], now);
  const annotations = { [holdAnnotation(name)]: reason, [Annotation.override]: null, ...entry };
  return { name, replaced: isSame ? undefined : present, annotations };
}

export function lifting(
  object: KubeObject,
  { name, which, by, reason }: ResumeRequest,
  now: number,
): { lifted: Hold[]; annotations?: Annotations } {
  const named = (wanted: string | undefined): Hold[] => holdsOf(object).filter((hold) => hold.name === wanted);
  const own = ownHolds(object, by);
  const unnamed = which === 'unnamed' && own.length === 0 && mayMeanAnother(object, by) ? named(undefined) : own;
  const lifted = which === 'all' ? holdsOf(object) : name === undefined ? unnamed : named(name);
  if (lifted.length === 0) return { lifted };
  const entries = lifted.map((hold) => ({ action: 'resume' as const, subject: hold.name, by, reason }));
  const removals = Object.fromEntries(lifted.map((hold) => [holdAnnotation(hold.name), null]));
  return { lifted, annotations: { ...removals, ...auditing(object, entries, now) } };
}
