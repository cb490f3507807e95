// What a restore has to know of Kubernetes' own keys. No value is decoded: text stands unchanged in protobuf and in JSON.

import type { FileHandle } from 'node:fs/promises';
import { BoltReader } from '../backup/bolt/reader.js';
import type { Exclusion } from '../backup/database.js';
import { decodeKeyValue } from '../clients/etcd/stream.js';

const SYSTEM = '/namespaces/kube-system';
const STATIC_PODS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
const STATIC_POD = new RegExp(`/pods/kube-system/(?:${STATIC_PODS.join('|')})-([^/]+)$`);
const NODE_OR_WEBHOOK = /\/(minions|(validating|mutating)webhookconfigurations)\/[^/]+$/;

/** Each is absent where it is encrypted at rest, or not there. */
export interface Contents {
  clusterUid?: string;
  kubernetesVersion?: string;
  endpoint?: string;
  /** The certificates that pods are told to trust. */
  rootCas?: string[];
}

/** An API server may have any prefix. */
function prefixOf(keys: string[]): string {
  const [shortest = SYSTEM] = keys.filter((key) => key.endsWith(SYSTEM)).sort((a, b) => a.length - b.length);
  return shortest.slice(0, -SYSTEM.length);
}

/**
 * The old control plane's Nodes and mirror pods, or a reused host name would inherit a provider ID and kubeadm would dial
 * dead members. And the Leases of its dead leaders, which would keep the new ones waiting.
 */
function staleKeys(keys: string[], webhooks: string[]): string[] {
  const [prefix, live] = [prefixOf(keys), new Set(keys)];
  const podsOn = (node: string): string[] => STATIC_PODS.map((name) => `${prefix}/pods/kube-system/${name}-${node}`);
  // Mirror pods may outlast their Node. One pod alone may be any that has such a name.
  const nodes = [...new Set(keys.flatMap((key) => STATIC_POD.exec(key)?.[1] ?? []))].filter((node) => {
    const pods = podsOn(node).filter((key) => live.has(key)).length;
    return pods === STATIC_PODS.length || (pods > 0 && live.has(`${prefix}/minions/${node}`));
  });
  const configurations = webhooks.flatMap((name) => {
    const found = ['validating', 'mutating'].map((kind) => `${prefix}/${kind}webhookconfigurations/${name}`);
    if (!found.some((key) => live.has(key))) throw new Error(`the data has no webhook configuration ${name}`);
    return found;
  });
  return [
    ...nodes.flatMap((node) =>
      ['minions', 'csinodes', 'leases/kube-node-lease'].map((at) => `${prefix}/${at}/${node}`),
    ),
    ...nodes.flatMap(podsOn),
    ...['kube-controller-manager', 'kube-scheduler'].map((name) => `${prefix}/leases/kube-system/${name}`),
    ...configurations,
  ];
}

/** What a seed starts without. */
export function staleData(webhooks: string[] = []): Exclusion {
  return {
    concerns: (key) => key.endsWith(SYSTEM) || STATIC_POD.test(key) || NODE_OR_WEBHOOK.test(key),
    pick: (keys) => staleKeys(keys, webhooks),
  };
}

/** Without the text around them. */
export function certificatesIn(text: string): string[] {
  return text.match(/-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----/g) ?? [];
}

/** Of a database that has only live keys. */
export async function contentsOf(built: FileHandle): Promise<Contents> {
  const [config, rootCa] = ['kubeadm-config', 'kube-root-ca.crt'].map((name) => `/configmaps/kube-system/${name}`);
  const values = new Map<string, string>();
  for await (const { value } of new BoltReader(built.fd).elements('key')) {
    const { key } = decodeKeyValue(value);
    if ([SYSTEM, config, rootCa].some((end) => end && key.endsWith(end))) values.set(key, value.toString('latin1'));
  }
  const prefix = prefixOf([...values.keys()]);
  const textOf = (end: string | undefined): string =>
    values
      .get(prefix + end)
      ?.replaceAll('\\n', '\n')
      .replaceAll('\\"', '"') ?? '';
  // kubectl apply leaves a copy in an annotation, which kubeadm does not keep up. The data stands after it.
  const setting = (line: RegExp): string | undefined => [...textOf(config).matchAll(line)].at(-1)?.[1];
  const rootCas = certificatesIn(textOf(rootCa));
  return {
    // It stands before the labels and the annotations.
    clusterUid: /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/.exec(textOf(SYSTEM))?.[0],
    kubernetesVersion: setting(/^kubernetesVersion: ['"]?(v[\w.+-]+)/gm),
    endpoint: setting(/^controlPlaneEndpoint: ['"]?([\w.:[\]-]+)/gm),
    rootCas: rootCas[0] ? rootCas : undefined,
  };
}

/** Such as 3.5. A file that Quorate has built does not say. */
export async function etcdMinorOf(snapshot: FileHandle): Promise<string | undefined> {
  return /^\d+\.\d+/.exec(String(await new BoltReader(snapshot.fd).get('cluster', 'clusterVersion')))?.[0];
}
