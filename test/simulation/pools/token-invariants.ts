import { type Secret, Secrets } from '../../../src/api/core.js';
import { isDeleting } from '../../../src/api/objects.js';
import { conditionOf } from '../../../src/objects/conditions.js';
import { MINUTE, SECOND } from '../clock.js';
import type { Write } from '../quorate/caller.js';
import type { RoleAttempt } from './attempt.js';
import { TOKEN_TTL_MS } from './manifests.js';
import { expirationOf, lifeLeftMs, secretOf, tokenIn } from './tokens.js';
import type { PoolWorld } from './world.js';

const AUDIT_MS = 20 * SECOND;
/** Longer than a freeze and the longest back-off together. */
const RECOVERY_MS = 3 * MINUTE;
/** Tokens are not watched, so the loss of one shows when it is next due for renewal. */
const NOTICE_MS = TOKEN_TTL_MS / 3 + RECOVERY_MS;

/** Follows each token from the moment that it is published in boot data. */
export class TokenInvariants {
  /** By the name of the token's Secret. */
  private readonly publishedAt = new Map<string, number>();

  constructor(private readonly world: PoolWorld) {}

  onWrite(attempt: RoleAttempt, { store, resource, before, after }: Write): void {
    const { world } = this;
    if (resource.kind !== Secrets.kind || !after) return;
    const { name } = after.metadata;
    if (store === world.workload) {
      const published = (this.publishedAt.get(name) ?? Infinity) < attempt.readAt;
      if (published && attempt.couldKnow && expirationOf(before as Secret | undefined) < attempt.readAt)
        world.invariants.fail('5 (no revival)', `${name} had ${before ? 'expired' : 'vanished'}, and is valid again`);
    } else if (!before) {
      const token = tokenIn(after);
      if (!token || (attempt.couldKnow && lifeLeftMs(world, token) <= 0))
        world.invariants.fail('5 (valid when published)', `the boot data ${name} has no valid token`);
      if (!token || this.publishedAt.has(secretOf(token))) return;
      this.publishedAt.set(secretOf(token), world.clock.now);
      this.audit(name, token);
    }
  }

  /** Looks again and again, until the token has done its work or its Machine is leaving. */
  private audit(config: string, token: string, lapsedAt?: number): void {
    const { world } = this;
    const { clock, invariants } = world;
    const machine = world.machines.find(({ spec }) => spec.bootstrap.configRef?.name === config);
    if (!world.restoring && (!machine || isDeleting(machine))) return;
    const leftMs = lifeLeftMs(world, token);
    const joinedAt = machine && world.hostOf(machine)?.joinedAt;
    if (joinedAt && leftMs <= 0) return;
    const lapsed = leftMs > 0 ? undefined : (lapsedAt ?? clock.now);

    if (joinedAt) {
      if (clock.now - joinedAt > RECOVERY_MS && world.hasRunWellFor(RECOVERY_MS))
        invariants.fail('5 (revoked)', `the token of ${config} is valid long after its Node came`);
    } else if (lapsed) {
      const { status, reason } = conditionOf(machine, 'BootstrapConfigReady') ?? {};
      const reported = status === 'False' && reason === 'TokenGone';
      if (!reported && clock.now - lapsed > NOTICE_MS && world.hasRunWellFor(NOTICE_MS))
        invariants.fail('5 (reported)', `${config} has lost its token, and its Machine does not say so`);
    } else if (leftMs < TOKEN_TTL_MS && world.hasRunWellFor(RECOVERY_MS))
      invariants.fail('5 (life left)', `the token of ${config} has only ${Math.floor(leftMs / SECOND)} s left`);
    // The last moment with a whole life left is the one that tells.
    const tellingMs = leftMs - TOKEN_TTL_MS + 1;
    clock.after(tellingMs > 0 ? Math.min(tellingMs, AUDIT_MS) : AUDIT_MS, () => this.audit(config, token, lapsed));
  }
}
