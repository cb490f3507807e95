import type { Secret } from '../api/core.js';
import { SYSTEM_NAMESPACE } from '../api/kubeone.js';
import { Time } from '../api/meta.js';
import { isDeleting } from '../api/objects.js';
import type { Key } from '../clients/kube/kube.js';
import { secretText } from '../clients/kube/secret-data.js';
import { timestamp } from '../objects/conditions.js';

export const TOKEN_TYPE = 'bootstrap.kubernetes.io/token';
const GROUP = /^system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]$/;

export interface Token {
  id: string;
  secret: string;
}

/** `text` goes on from "token abcdef". */
export interface Standing {
  state: 'accepted' | 'gone' | 'expired' | 'refused';
  text: string;
  expiresAt?: number;
}

export function parseToken(text: string | undefined): Token | undefined {
  const [, id, secret] = text?.match(/^([a-z0-9]{6})\.([a-z0-9]{16})$/) ?? [];
  return id && secret ? { id, secret } : undefined;
}

export function tokenKey({ id }: Token): Key {
  return { namespace: SYSTEM_NAMESPACE, name: `bootstrap-token-${id}` };
}

export function tokenIn(stored: Secret): Token | undefined {
  return parseToken(`${secretText(stored, 'token-id')}.${secretText(stored, 'token-secret')}`);
}

export function holds(stored: Secret, token: Token | undefined): boolean {
  const held = tokenIn(stored);
  return held !== undefined && held.id === token?.id && held.secret === token.secret;
}

export function expiryOf(stored: Secret): number | undefined {
  const expiration = Time.safeParse(secretText(stored, 'expiration'));
  return expiration.success ? Date.parse(expiration.data) : undefined;
}

/** What the API server's bootstrap authenticator would make of a token, given the Secret that its ID names. */
export function standingOf(token: Token, stored: Secret | undefined, now: number): Standing {
  if (!stored) return { state: 'gone', text: 'has gone' };
  const defect = defectOf(token, stored);
  if (defect) return { state: 'refused', text: `is refused, because its Secret ${defect}` };
  const expiresAt = expiryOf(stored);
  if (expiresAt === undefined) return { state: 'accepted', text: 'never expires' };
  return expiresAt > now
    ? { state: 'accepted', text: `is good until ${timestamp(expiresAt)}`, expiresAt }
    : { state: 'expired', text: `expired at ${timestamp(expiresAt)}`, expiresAt };
}

function defectOf(token: Token, stored: Secret): string | undefined {
  if (stored.metadata.name !== tokenKey(token).name) return 'is not named after its ID';
  if (stored.type !== TOKEN_TYPE) return `is not of the type ${TOKEN_TYPE}`;
  if (isDeleting(stored)) return 'is being deleted';
  if (!holds(stored, token)) return 'holds another token';
  if (secretText(stored, 'usage-bootstrap-authentication') !== 'true') return 'does not allow authentication';
  const groups = secretText(stored, 'auth-extra-groups');
  if (groups && !groups.split(',').every((group) => GROUP.test(group))) return 'names a group that no token may have';
  if (secretText(stored, 'expiration') && expiryOf(stored) === undefined) return 'has an expiration that is no time';
  return undefined;
}
