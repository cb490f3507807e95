import { existsSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { causeOf } from '../../api/cause.js';
import type { OwnerReference } from '../../api/meta.js';
import type { Identity } from '../guest/seed.js';
import { Api } from './api.js';
import { ADMIN_KUBECONFIG, CLOUD_CONTROLLER_DELAY_MS, initializeNode, liftTaints } from './cloud-controller.js';
import { nodeApi } from './credentials.js';
import { heartbeat, readRegistration, register } from './node.js';
import { syncPods } from './pods.js';
import { servePortForward } from './port-forward.js';
import { StaticPods } from './static-pods.js';

const HEALTH_PORT = 10_248;
const EVERY_MS = { manifests: 200, retry: 300, pods: 2_000, heartbeat: 5_000 };

/** The machine's `systemctl` writes this file at each start, and removes it at a stop. */
const STARTED = '/var/lib/quorate/kubelet-started';
const startedAt = (): number | undefined => statSync(STARTED, { throwIfNoEntry: false })?.mtimeMs;
const isStarted = (): boolean => startedAt() !== undefined;

/** The stand-in kubelet: enough of one for kubeadm, the controller manager and Cluster API. */
export async function runKubelet(identity: Identity): Promise<void> {
  createServer((_, response) => response.writeHead(isStarted() ? 200 : 503).end('ok')).listen(HEALTH_PORT, '127.0.0.1');

  // These come first, because a control plane machine's kubelet talks to the API server that it runs itself.
  const staticPods = new StaticPods();
  void repeat('static pods', EVERY_MS.manifests, async () => staticPods.sync());

  const flags = await persist('flags', async () => readRegistration(identity.name));
  const registration = { ...flags, external: flags.external || identity.nodeProviderID === 'Late' };
  const api = await persist('credentials', () => nodeApi(registration.name));
  const { dropTunnels } = servePortForward(api.tls, isStarted);
  // As with a real kubelet, a Node that is deleted afterwards stays deleted until the next start.
  const enroll = (): Promise<OwnerReference> => persist('registration', () => register(api, identity, registration));
  let node = await enroll();
  void followService(async (started) => {
    dropTunnels();
    if (!started) return;
    console.error(`${new Date().toISOString()} kubelet restarted`);
    for (const pod of staticPods.all()) pod.forgetProbes();
    node = await enroll();
  });
  void repeat('heartbeat', EVERY_MS.heartbeat, () => heartbeat(api, identity, registration, node));
  if (registration.external && identity.nodeProviderID !== 'Never')
    void sleep(CLOUD_CONTROLLER_DELAY_MS).then(() =>
      persist('cloud controller', () => initializeNode(api, identity, node.name)),
    );
  let admin: Api | undefined;
  void repeat('taints', EVERY_MS.heartbeat, async () => {
    if (existsSync(ADMIN_KUBECONFIG)) admin ??= new Api(ADMIN_KUBECONFIG);
    if (admin) await liftTaints(admin);
  });

  let last = { states: '', at: 0 };
  await repeat('pods', EVERY_MS.manifests, async () => {
    const states = JSON.stringify(staticPods.all().map(({ hash, running, ready }) => [hash, running, ready]));
    if (states === last.states && Date.now() - last.at < EVERY_MS.pods) return;
    await syncPods(api, { node, address: identity.address }, staticPods.all());
    last = { states, at: Date.now() };
  });
}

/** Reports each stop and each start. The static pods are this process's children, so it outlives both. */
async function followService(onChange: (started: boolean) => Promise<void>): Promise<never> {
  for (let last = startedAt(); ; await sleep(EVERY_MS.manifests)) {
    const at = startedAt();
    if (at !== last) void onChange(at !== undefined);
    last = at;
  }
}

async function repeat(task: string, everyMs: number, attempt: () => Promise<void>): Promise<never> {
  for (;;) {
    await persist(task, attempt);
    await sleep(everyMs);
  }
}

/** Tries until it works, whenever the kubelet is started. */
async function persist<T>(task: string, attempt: () => Promise<T>): Promise<T> {
  for (let logged = ''; ; await sleep(EVERY_MS.retry)) {
    try {
      if (isStarted()) return await attempt();
    } catch (error) {
      if (causeOf(error) !== logged) console.error(`${new Date().toISOString()} kubelet ${task}: ${causeOf(error)}`);
      logged = causeOf(error);
    }
  }
}
