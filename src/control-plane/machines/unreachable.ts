import { Annotation } from '../../api/names.js';
import { hasAnnotation } from '../../api/objects.js';
import { argument, listed } from '../../api/text.js';
import { timestamp } from '../../objects/conditions.js';
import type { Unknown } from '../../objects/last-known.js';
import { blocked, type Next, wait } from '../../objects/step.js';
import { alarm } from '../model/alarms.js';
import { addressAdvice } from '../model/cloud-controller.js';
import { missingCredentials } from '../model/credentials.js';
import { hostOutage } from '../model/infrastructure.js';
import type { ControlPlaneState } from '../model/model.js';
import { hasQuorum, isCorrupt, tally } from '../model/quorum.js';
import { afterLostReply } from './removal-record.js';

/** Why there is no fresh view of a quorum. */
export function withoutQuorum(s: ControlPlaneState): Next | undefined {
  const { workload, etcd } = s;
  if (!workload.known) return wrongCluster(s) ?? unreachable(s, 'The workload cluster', workload);
  if (etcd && !etcd.known) return unreachable(s, 'etcd', etcd, addressAdvice(s.active));
  if (!etcd || hasQuorum(etcd.value)) return undefined;
  if (etcd.value.members.some(isCorrupt)) return alarm(s);
  const { alive, voters } = tally(etcd.value);
  const reason = `etcd has no quorum: ${alive} of ${voters} voters are known to be alive. ${bringBack(s)} Nothing is destroyed meanwhile.`;
  return blocked('NoQuorum', reason, { poll: true });
}

function bringBack(s: ControlPlaneState): string {
  const off = s.replicas.filter((replica) => hostOutage(s, replica)).map(({ name }) => name);
  const hosts = off.length > 0 ? `${listed(off)}, which the infrastructure reports as down` : 'any host that is down';
  return `Bring back ${hosts}, or restore etcd from a backup.`;
}

function unreachable(s: ControlPlaneState, what: string, outage: Unknown, fix?: string): Next {
  const { cause, since } = outage;
  const explained = afterLostReply(s, outage) ?? missingCredentials(s);
  if (explained) return explained;
  const down = `${what} has not answered since ${timestamp(since)}: ${cause}.`;
  const check = `Check the endpoint: a virtual IP may be on a host whose API server has failed. ${bringBack(s)}`;
  if (s.now - since >= s.grace.conditionsMs)
    return blocked('Unreachable', `${down} ${fix ?? check} Nothing is destroyed meanwhile.`, { poll: true });
  const off = s.replicas.some((replica) => hostOutage(s, replica)) ? ` ${bringBack(s)}` : '';
  return {
    ...wait('Unreachable', `${down} ${fix ? `${fix} ` : ''}Status is as last observed.${off}`, { poll: true }),
    quiet: s.now - since < s.grace.connectionMs,
  };
}

function wrongCluster({ otherCluster, plane }: ControlPlaneState): Next | undefined {
  if (!otherCluster) return undefined;
  const { kind, metadata } = plane;
  const sign = hasAnnotation(plane, Annotation.clusterUid)
    ? 'its kube-system has another UID'
    : "none of its Nodes has a Machine's provider ID";
  const command = `kubectl annotate --overwrite -n ${argument(metadata.namespace)} ${kind.toLowerCase()} ${argument(metadata.name)} ${Annotation.clusterUid}=${argument(otherCluster)}`;
  return blocked(
    'WrongCluster',
    `Another cluster answers at the endpoint: ${sign}. Nothing is written to it. Correct the endpoint or the kubeconfig. Only if this cluster has been rebuilt, run: ${command}`,
    { poll: true },
  );
}
