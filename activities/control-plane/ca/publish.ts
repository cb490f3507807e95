// Where the cluster itself keeps what is trusted.

import { parse, stringify } from 'yaml';
import { ConfigMaps, Secrets } from '../../../src/api/core.js';
import { Annotation } from '../../../src/api/names.js';
import { restoreClaimOf } from '../../../src/api/restore.js';
import { openCaProgress } from '../../../src/control-plane/model/ca.js';
import type { Housekeeping } from '../../../src/control-plane/model/model.js';
import { assertFresh, type StepContext, workloadOf } from '../context.js';
import { issueKubeconfig, type Pki } from '../credentials.js';
import { applyEffects } from '../effects.js';
import { presentPair, record, spareKey } from './keys.js';

export async function publishCas(context: StepContext, pki: Pki): Promise<void> {
  const open = openCaProgress(context.plane);
  await writeClusterInfo(context);
  if (open?.stage === 'secrets') {
    // Last, since a new kubeconfig ends the connection that the write above needs.
    await issueKubeconfig(context, pki);
    return record(context, { ...open, stage: 'controlPlane' });
  }
  await forgetDropped(context);
  await record(context, undefined, { [Annotation.caPublishedFor]: restoreClaimOf(context.plane)?.uid ?? '' });
}

/** No way leads back from a last phase, so nothing needs the spare keys whatever becomes of the writes after this. */
export async function forgetUnusedCas(context: StepContext, { effects = [] }: Housekeeping): Promise<void> {
  await forgetDropped(context);
  await context.ports.management.delete(Secrets, spareKey(context));
  await applyEffects(context, effects);
}

/** A worker's ca.crt comes from here, and not from its boot data. */
async function writeClusterInfo(context: StepContext): Promise<void> {
  const { kube } = workloadOf(context);
  const info = await kube.get(ConfigMaps, { namespace: 'kube-public', name: 'cluster-info' });
  if (!info?.data?.kubeconfig) return;
  const config: { clusters: { cluster: object }[] } = parse(info.data.kubeconfig);
  const trust = { 'certificate-authority-data': Buffer.from(presentPair(context, 'ca').cert).toString('base64') };
  for (const { cluster } of config.clusters) Object.assign(cluster, trust);
  assertFresh(context);
  await kube.patch(ConfigMaps, info.metadata, {
    data: { kubeconfig: stringify(config, { lineWidth: 0, version: '1.1' }) },
  });
}

/**
 * API servers only ever add to this ConfigMap, and everything that delegates authentication trusts what
 * is in it. Without this write a dropped CA would still open the controller manager and every aggregated API.
 */
async function forgetDropped(context: StepContext): Promise<void> {
  const { kube } = workloadOf(context);
  const shared = await kube.get(ConfigMaps, { namespace: 'kube-system', name: 'extension-apiserver-authentication' });
  const data = {
    'client-ca-file': presentPair(context, 'ca').cert,
    'requestheader-client-ca-file': presentPair(context, 'proxy').cert,
  };
  assertFresh(context);
  if (shared) await kube.patch(ConfigMaps, shared.metadata, { data });
}
