import { Secrets } from '../../src/api/core.js';
import { KubeOneDeployments, KubeOneMachines, TOKEN_GROUP } from '../../src/api/kubeone.js';
import { GuardLabel, type GuardMemory, REVIVED_FOR } from '../../src/api/temporal/join-guard.js';
import type { Kube } from '../../src/clients/kube/kube.js';
import { secretData } from '../../src/clients/kube/secret-data.js';
import type { Step } from '../../src/join-guard/healing.js';
import type { Pool } from '../../src/join-guard/pool.js';
import { TOKEN_TYPE, tokenKey } from '../../src/join-guard/token.js';
import { timestamp } from '../../src/objects/conditions.js';
import { Refusal } from '../failure.js';

/** Twice the time that KubeOne gives a server to join. */
const REVIVED_TTL_MS = 30 * 60_000;

/** Each write holds only if its object is as it was read. It resolves with what the pacing has to remember. */
export async function take(kube: Kube, pool: Pool, step: Step, memory: GuardMemory, now: number): Promise<GuardMemory> {
  if (step.name === 'DeleteMachine') {
    await kube.delete(KubeOneMachines, step.machine.metadata);
    return { ...memory, deletedAt: now };
  }
  if (step.name === 'ResetKubeconfig' && pool.kubeconfig) await kube.delete(Secrets, pool.kubeconfig.metadata);
  const revives = step.name === 'ReviveToken';
  if (revives) await revive(kube, pool, now);

  // Any change of the MachineDeployment makes OSM reconcile it. One of its own labels neither rolls nor rebuilds.
  const seconds = String(Math.floor(now / 1000));
  const labels = {
    [revives ? GuardLabel.revivedAt : GuardLabel.nudgedAt]: seconds,
    ...(step.repairs && { [GuardLabel.repairedAt]: seconds }),
  };
  // A revival is done by now and a retry would not come back to it, so a conflict must not lose its record.
  const { metadata } = pool.deployment;
  const target = revives ? { ...metadata, resourceVersion: undefined } : metadata;
  await kube.patch(KubeOneDeployments, target, { metadata: { labels } });
  return revives ? memory : { ...memory, nudges: (memory.nudges ?? 0) + 1 };
}

async function revive(kube: Kube, { deployment, offer, stored }: Pool, now: number): Promise<void> {
  const token = offer.credential;
  if (typeof token !== 'object') throw new Refusal('the config holds no bootstrap token to revive');
  const expiration = timestamp(now + REVIVED_TTL_MS);
  const pool = `${deployment.metadata.namespace}/${deployment.metadata.name}`;
  const secret = {
    apiVersion: 'v1',
    kind: 'Secret',
    // Without OSM's label: it would renew the token forever, or stop at finding two.
    metadata: { ...tokenKey(token), annotations: { [REVIVED_FOR]: pool } },
    type: TOKEN_TYPE,
    data: secretData({
      'token-id': token.id,
      'token-secret': token.secret,
      expiration,
      description: `Revived by quorate join-guard for MachineDeployment ${pool}.`,
      'usage-bootstrap-authentication': 'true',
      'auth-extra-groups': TOKEN_GROUP,
    }),
  };
  const write = stored
    ? kube.patch(Secrets, stored.metadata, { data: secretData({ expiration }) })
    : kube.create(Secrets, secret);
  await write.catch((error: Error) => {
    // An admission policy that refuses an object may quote it.
    error.message = error.message.replaceAll(token.secret, '***').replaceAll(btoa(token.secret), '***');
    throw error;
  });
}
