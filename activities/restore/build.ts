import { BackupStatuses } from '../../src/api/backup.js';
import { causeOf } from '../../src/api/cause.js';
import { Secrets } from '../../src/api/core.js';
import { isDeleting } from '../../src/api/objects.js';
import { ClusterRestores } from '../../src/api/restore.js';
import { listed } from '../../src/api/text.js';
import { clusterSecrets } from '../../src/backup/secrets.js';
import { openSpool } from '../../src/backup/spool.js';
import { ignoring, KubeError } from '../../src/clients/kube/kube.js';
import { StoreError } from '../../src/clients/s3/answers.js';
import { buildDatabase, measure } from '../../src/restore/recovery-point.js';
import { misfit } from '../../src/restore/refusals.js';
import { Refusal } from '../failure.js';
import { failed, managementUid, type Outcome, openStaging, type RestoreContext, record } from './context.js';

const WATCH_MS = 2_000;

/** Builds and stages the seed's database. Data that is unsound or not this cluster's ends the restore, and an outage does not. */
export async function build(context: RestoreContext): Promise<void> {
  const { ports, restore } = context;
  const ended = new AbortController();
  const signal = AbortSignal.any([ended.signal, ports.cancellation?.() ?? ended.signal]);
  const stillDue = async (): Promise<typeof restore | undefined> => {
    const latest = await ports.management.get(ClusterRestores, restore.metadata);
    const { phase, recoveryPoint } = latest?.status ?? {};
    const isSame = latest?.metadata.uid === restore.metadata.uid;
    return latest && isSame && !isDeleting(latest) && phase === 'Build' && !recoveryPoint ? latest : undefined;
  };
  const watching = setInterval(() => stillDue().then((due) => due || ended.abort(), Boolean), WATCH_MS);
  try {
    const outcome = await stage(context, signal).catch((error: unknown): Outcome => {
      if (signal.aborted) throw new Refusal('the build was stopped');
      return { message: `The build failed, and is tried again: ${causeOf(error)}`, blocked: true };
    });
    const due = await stillDue();
    if (due) await record(ports, due, outcome);
    if (outcome.blocked) throw new Refusal(outcome.message);
  } finally {
    clearInterval(watching);
  }
}

async function stage({ ports, restore, plane, plan }: RestoreContext, signal: AbortSignal): Promise<Outcome> {
  const { management } = ports;
  const s = plan.state;
  const { namespace, name = '' } = s.cluster?.metadata ?? {};
  const { secrets, missing } = await clusterSecrets(management, plane);
  const chain = (await management.get(BackupStatuses, { namespace, name }))?.status?.chain;
  const seen = Math.max(chain?.revision ?? 0, (s.etcd?.known && s.etcd.value.revision) || 0);
  const staging = await openStaging(ports, restore, name, signal);
  const file = await openSpool();
  try {
    const built = await buildDatabase(staging.repository, restore.spec, file, { seen, signal }).catch(
      (error: unknown) => {
        const isOutage = signal.aborted || error instanceof KubeError || error instanceof StoreError;
        if (isOutage) throw error;
        return causeOf(error);
      },
    );
    if (typeof built === 'string') return failed(built);
    const kept = built.secrets.filter(({ metadata }) => missing.includes(metadata.name));
    const lacking = missing.filter((one) => !kept.some(({ metadata }) => metadata.name === one));
    const refusal = misfit(s, built, secrets, await managementUid(ports));
    if (refusal || lacking[0]) return failed(refusal ?? `Secret ${listed(lacking)} is missing, and no backup gives it`);

    const build = ports.randomText('0123456789abcdef', 16);
    await staging.putDatabase(build, file);
    for (const secret of kept) await management.create(Secrets, secret).catch(ignoring('AlreadyExists'));
    const { time, revision, startRevision, kubernetesVersion = '', clusterUid = '' } = built;
    const { sha256 } = await measure(file);
    return {
      message: `The database is built, at revision ${revision}${time ? `, as of ${time}` : ''}.`,
      recoveryPoint: { time, revision, startRevision, kubernetesVersion, clusterUid, build, sha256 },
    };
  } finally {
    staging.close();
    await file.close();
  }
}
