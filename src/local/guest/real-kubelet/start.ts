import { execFile, execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { CLOUD_CONTROLLER_DELAY_MS } from '../../kubelet/cloud-controller.js';
import { readRegistration } from '../../kubelet/node.js';
import type { Identity } from '../seed.js';
import { importImages } from './import-images.js';
import { startedFile, supervise } from './services.js';
import { KUBELET_DROP_INS, settingsOf } from './settings.js';

const EVERY_MS = { retry: 500, images: 3_000 };
const CONTAINERD_DEADLINE_MS = 180_000;
const KUBECONFIG = '/etc/kubernetes/kubelet.conf';

// The flags of kubeadm's systemd unit. cAdvisor would otherwise read the host's cgroups every 10 s.
const KUBELET = `. /var/lib/kubelet/kubeadm-flags.env && exec kubelet --config=/var/lib/kubelet/config.yaml \
  --kubeconfig=${KUBECONFIG} --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  --config-dir=${KUBELET_DROP_INS} --housekeeping-interval=1m $KUBELET_KUBEADM_ARGS`;

const LINKS = {
  '/var/run': '/run',
  '/usr/local/bin/runc': '/quorate/debian/usr/sbin/runc',
  '/usr/local/bin/containerd': '/quorate/debian/usr/bin/containerd',
  '/usr/local/bin/containerd-shim-runc-v2': '/quorate/debian/usr/bin/containerd-shim-runc-v2',
  '/usr/local/bin/ctr': '/quorate/debian/usr/bin/ctr',
  '/opt/cni/bin/pod-network': '/quorate/real-kubelet/bin/pod-network',
  '/opt/cni/bin/ptp': '/quorate/debian/usr/lib/cni/ptp',
  '/opt/cni/bin/host-local': '/quorate/debian/usr/lib/cni/host-local',
  '/opt/cni/bin/loopback': '/quorate/debian/usr/lib/cni/loopback',
};

/** Resolves when containerd runs and has the images, so that kubeadm may start the kubelet. */
export async function startRealKubelet(identity: Identity): Promise<void> {
  if (!existsSync('/etc/machine-id')) prepareFilesystem(identity);
  writeFileSync(startedFile('containerd'), '');
  void supervise('containerd', 'exec containerd');
  void supervise('kubelet', KUBELET);
  const deadline = sleep(CONTAINERD_DEADLINE_MS, 'late');
  if ((await Promise.race([persist(() => ['ctr', 'version']), deadline])) === 'late')
    throw new Error('containerd did not start. Its output is in containerd.log, beside this file.');
  await importImages();
  void keepImporting();
  if (identity.nodeProviderID === 'Late') void setProviderIdLate(identity);
}

/** Only once, since the bootstrap data may change any of it. */
function prepareFilesystem(identity: Identity): void {
  const flags = ['--archive', '--reflink=auto', '--no-target-directory'];
  execFileSync('cp', [...flags, '/quorate/image-store', '/var/lib/containerd']);
  for (const [path, text] of Object.entries(settingsOf(identity))) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  for (const [path, target] of Object.entries(LINKS)) {
    mkdirSync(dirname(path), { recursive: true });
    rmSync(path, { force: true });
    symlinkSync(target, path);
  }
  writeFileSync('/etc/machine-id', `${randomBytes(16).toString('hex')}\n`);
}

async function keepImporting(): Promise<never> {
  for (;;) await sleep(EVERY_MS.images).then(importImages);
}

async function setProviderIdLate({ name, providerId }: Identity): Promise<void> {
  while (!existsSync(KUBECONFIG)) await sleep(EVERY_MS.retry);
  const kubectl = ['kubectl', `--kubeconfig=${KUBECONFIG}`];
  const onNode = (verb: string): string[] => [...kubectl, verb, 'node', readRegistration(name).name];
  if (await persist(() => [...onNode('get'), '--output=jsonpath={.spec.providerID}'])) return;
  await sleep(CLOUD_CONTROLLER_DELAY_MS);
  await persist(() => [...onNode('patch'), `--patch=${JSON.stringify({ spec: { providerID: providerId } })}`]);
}

/** Runs a command until it succeeds, and resolves with its output. */
async function persist(command: () => string[]): Promise<string> {
  for (; ; await sleep(EVERY_MS.retry))
    try {
      return (await promisify(execFile)('env', command())).stdout;
    } catch {}
}
