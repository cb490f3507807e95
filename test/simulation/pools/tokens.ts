import { type Secret, Secrets } from '../../../src/api/core.js';
import { secretText } from '../../../src/clients/kube/secret-data.js';
import { MINUTE, SECOND } from '../clock.js';
import type { PoolWorld } from './world.js';

/** Every token's secret begins with this, so that a leak can be seen. */
export const HUSH = 'hushed';

export function tokenIn(bootData: Secret | undefined): string | undefined {
  return secretText(bootData, 'value')?.match(/token: "?([a-z0-9]{6}\.[a-z0-9]{16})/)?.[1];
}

export function secretOf(token: string): string {
  return `bootstrap-token-${token.slice(0, 6)}`;
}

export function expirationOf(secret: Secret | undefined): number {
  return Date.parse(secretText(secret, 'expiration') ?? '') || 0;
}

/** How much longer the workload cluster accepts a token. It is not positive for one that it refuses. */
export function lifeLeftMs({ workload, clock }: PoolWorld, token: string | undefined): number {
  const secret = token ? workload.get(Secrets, secretOf(token)) : undefined;
  return secret && secretText(secret, 'token-secret') === token?.slice(7) ? expirationOf(secret) - clock.now : 0;
}

/** The controller manager's token cleaner, which may be well behind. */
export function cleanTokens({ workload, clock, random }: PoolWorld): void {
  workload.onChange((object, _, after) => {
    if (object.kind !== Secrets.kind || !after) return;
    const { name } = object.metadata;
    clock.after(Math.max(0, expirationOf(after) - clock.now) + random.pick([0, SECOND, 30 * MINUTE]), () => {
      if (workload.get(Secrets, name) === after) workload.delete(Secrets, { name });
    });
  });
}
