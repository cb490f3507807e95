import { type Secret, Secrets } from '../../api/core.js';
import { type KubeadmConfig, KubeadmConfigs } from '../../api/kubeadm-config.js';
import type { Machine } from '../../api/machine.js';
import { Annotation, Label } from '../../api/names.js';
import { annotationOf, controllerOf, hasAnnotation, isDeleting } from '../../api/objects.js';
import { MachineSets } from '../../api/pool.js';
import type { Key } from '../../clients/kube/kube.js';
import { secretData, secretText } from '../../clients/kube/secret-data.js';
import { conditionOf, timestamp } from '../../objects/conditions.js';
import { edit } from '../ownership.js';
import { type RoleStep, step, timeOf } from '../plan.js';
import type { BootstrapView } from './view.js';

const TOKEN = /^([a-z0-9]{6})\.([a-z0-9]{16})$/;

interface Token {
  id: string;
  secret: string;
  key: Key;
}

/** From here on the control plane role counts on no new credentials reaching the host. */
export function isLeaving(machine: Machine): boolean {
  return isDeleting(machine) || hasAnnotation(machine, Annotation.tokenRevoked);
}

/** The token that needs renewing. One that a person wrote into the spec may be shared, and is left alone. */
export function tokenInCare(config: KubeadmConfig, machine: Machine): Token | undefined {
  const [, id, secret] = config.spec?.joinConfiguration?.discovery?.bootstrapToken?.token?.match(TOKEN) ?? [];
  if (!id || !secret || annotationOf(config, Annotation.joinToken) !== 'issued') return undefined;
  if (isLeaving(machine) && !machine.status?.nodeRef) return undefined;
  return { id, secret, key: { namespace: 'kube-system', name: `bootstrap-token-${id}` } };
}

/** The reason of a config's `Ready` condition, and so of its Machine's `BootstrapConfigReady`, when the host cannot join. */
export const TOKEN_GONE = 'TokenGone';

interface TokenCare {
  step?: RoleStep<'bootstrap'>;
  /** Why the token cannot be counted on. */
  obstacle?: string;
  /** The token that the host was given is no more, and stays so. */
  gone?: boolean;
  renewAt?: number;
}

/**
 * Keeps the token valid, however long the host takes to boot, and revokes it once the Machine has a Node. It always has
 * more than its stated lifetime left, so it outlasts an outage of that length.
 */
export function tokenCare(view: BootstrapView): TokenCare {
  const { config, machine, token: reading, now, tokenTtlMs } = view;
  const token = tokenInCare(config, machine);
  if (!token || !reading) return {};
  const gone = {
    gone: true,
    obstacle: `Token ${token.id} has gone, so the host cannot join. The pool replaces the Machine.`,
  };
  if (!reading.known)
    return conditionOf(config, 'Ready')?.reason === TOKEN_GONE && !machine.status?.nodeRef
      ? gone
      : { obstacle: `Waiting for the cluster to answer, to renew the token: ${reading.cause}` };
  const stored = reading.value;
  const ours = stored && secretText(stored, 'token-secret') === token.secret ? stored : undefined;
  const inWorkload = { inWorkload: true, resource: Secrets };

  if (machine.status?.nodeRef) {
    const patch = { metadata: { annotations: { [Annotation.joinToken]: 'retired' } } };
    const revocation = step<'bootstrap'>(
      'RevokeToken',
      `Revoke token ${token.id}: the Machine has its Node`,
      ours && { ...inWorkload, verb: 'delete', object: ours },
      edit(KubeadmConfigs, config, patch),
    );
    return { step: revocation };
  }

  // Whoever has read the boot data holds the token, so where a new Machine will do, a dead one is not brought back.
  const replaceable = !view.sources && isOfPool(machine);
  const expiresAt = timeOf(secretText(ours, 'expiration'));
  if (replaceable && (!ours || (expiresAt > 0 && expiresAt <= now))) return gone;

  const expiration = timestamp(now + tokenTtlMs * 1.5);
  if (!stored) {
    const object = tokenSecret(token, machine, expiration);
    return { step: step('IssueToken', `Issue token ${token.id}`, { ...inWorkload, verb: 'create', object }) };
  }
  if (!ours) return { obstacle: `The ID of token ${token.id} is taken by another token. Delete the Machine.` };
  const renewAt = expiresAt - (tokenTtlMs * 7) / 6;
  if (now < renewAt) return { renewAt };
  const patch = { data: secretData({ expiration }) };
  return { step: step('RenewToken', `Renew token ${token.id}`, { ...inWorkload, verb: 'patch', object: ours, patch }) };
}

/** After a restore, a Machine that names its set is about to be adopted by it. */
function isOfPool(machine: Machine): boolean {
  const owner = controllerOf(machine);
  return owner ? owner.kind === MachineSets.kind : Label.setName in (machine.metadata.labels ?? {});
}

function tokenSecret({ id, secret, key }: Token, { metadata }: Machine, expiration: string): Secret {
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: key,
    type: 'bootstrap.kubernetes.io/token',
    data: secretData({
      'token-id': id,
      'token-secret': secret,
      expiration,
      description: `Lets Machine ${metadata.namespace}/${metadata.name} join.`,
      'usage-bootstrap-authentication': 'true',
      'usage-bootstrap-signing': 'true',
      'auth-extra-groups': 'system:bootstrappers:kubeadm:default-node-token',
    }),
  };
}
