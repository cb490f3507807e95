// The RolloutPolicies as the manifests would leave them, and where each control plane stands under them.
import { RolloutPolicies, type RolloutPolicy } from '../api/rollout-policy.js';
import { listIfInstalled } from '../clients/kube/installed.js';
import { KubeError, type Reader } from '../clients/kube/kube.js';
import { about } from '../control-plane/check/objects.js';
import { checkOwnKind, objectOf } from '../control-plane/check/own-kinds.js';
import { reapplied } from '../control-plane/forecast/apply.js';
import { policiesOf, type Subject, waveOf } from '../rollout-policy/rules.js';
import { changesBetween } from './changes.js';
import { checkIdentity, type Files } from './files.js';
import { failed, type Item, type Place, refuse } from './item.js';
import type { Sources } from './sources.js';

const SHOWN =
  /^spec\.(soak|maxConcurrent|progressDeadline|haltAfterFailures|landingTime|waves\[\d+\]\.(name|soak|approval|optional|gate))$/;

/** A policy with an error is taken to stay as it is. */
export async function planPolicies(kube: Reader, files: Files): Promise<Sources['policies'] & { items: Item[] }> {
  let unread: KubeError | undefined;
  const before = await listIfInstalled(kube, RolloutPolicies).catch((error: unknown) => {
    // A server that does not answer would be waited for again with every object.
    if (!(error instanceof KubeError) || error.status === 401) throw error;
    unread = error;
    return [];
  });
  const after = new Map(before.map((policy) => [policy.metadata.name, policy]));
  const items = files.in(undefined).flatMap((manifest): Item[] => {
    try {
      checkIdentity(manifest);
      refuse(about(manifest, checkOwnKind(manifest)));
      if (unread) throw unread;
      const { kind, name, file } = manifest;
      const [stored, wanted] = [after.get(name), objectOf(RolloutPolicies, manifest) as RolloutPolicy];
      const policy = stored ? reapplied(stored, wanted) : wanted;
      const changes = stored ? changesBetween(stored, policy, SHOWN) : [];
      after.set(name, policy);
      return stored && changes.length === 0
        ? []
        : [{ kind, name, file, action: stored ? 'change' : 'create', changes, notes: [] }];
    } catch (error) {
      return [failed(manifest, error)];
    }
  });
  return { before, after: [...after.values()], error: unread?.message, items };
}

export function placeUnder(policies: RolloutPolicy[], subject: Subject): Place {
  const [policy, rival] = policiesOf(policies, subject);
  return policy && !rival ? { policy: policy.metadata.name, wave: waveOf(policy, subject).name } : {};
}
