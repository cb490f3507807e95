import { KeyObject, webcrypto } from 'node:crypto';
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { writeWhole } from '../files.js';
import { Api } from './api.js';

const KUBECONFIG = '/etc/kubernetes/kubelet.conf';
const BOOTSTRAP_KUBECONFIG = '/etc/kubernetes/bootstrap-kubelet.conf';
const REQUESTS = '/apis/certificates.k8s.io/v1/certificatesigningrequests';
const POLL_MS = 200;

interface SigningRequest {
  metadata: { name: string };
  status?: { certificate?: string };
}

/** The API as this Node. A joining machine first trades its bootstrap token for a certificate. */
export async function nodeApi(nodeName: string): Promise<Api> {
  if (!existsSync(KUBECONFIG)) await tlsBootstrap(new Api(BOOTSTRAP_KUBECONFIG), nodeName);
  return new Api(KUBECONFIG);
}

async function tlsBootstrap(api: Api, nodeName: string): Promise<void> {
  const { key, request } = await newRequest(nodeName);
  let signing = await api.call<SigningRequest>('POST', REQUESTS, {
    metadata: { generateName: 'csr-' },
    spec: {
      request: btoa(request),
      signerName: 'kubernetes.io/kube-apiserver-client-kubelet',
      usages: ['digital signature', 'client auth'],
    },
  });
  while (!signing.status?.certificate) {
    await sleep(POLL_MS);
    signing = await api.call('GET', `${REQUESTS}/${signing.metadata.name}`);
  }
  const user = { 'client-certificate-data': signing.status.certificate, 'client-key-data': btoa(key) };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'default', cluster: api.cluster }],
    users: [{ name: 'default', user }],
    contexts: [{ name: 'default', context: { cluster: 'default', user: 'default' } }],
    'current-context': 'default',
  };
  writeWhole(KUBECONFIG, stringify(config));
}

async function newRequest(nodeName: string): Promise<{ key: string; request: string }> {
  // Loaded late, because only a join needs it and kubeadm should not wait for it.
  await import('reflect-metadata');
  const { Pkcs10CertificateRequestGenerator } = await import('@peculiar/x509');
  const signingAlgorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const keys = await webcrypto.subtle.generateKey(signingAlgorithm, true, ['sign', 'verify']);
  const name = [{ O: ['system:nodes'] }, { CN: [`system:node:${nodeName}`] }] as Record<string, string[]>[];
  const request = await Pkcs10CertificateRequestGenerator.create({ name, keys, signingAlgorithm });
  const key = KeyObject.from(keys.privateKey).export({ type: 'sec1', format: 'pem' }).toString();
  return { key, request: request.toString('pem') };
}
