import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { createAuthority, issueCertificate } from '../../../src/clients/pki/authority.js';

const HOOKS = 'hooks.runtime.cluster.x-k8s.io/v1alpha1';
const PARTS = ['machine', 'bootstrapConfig', 'infrastructureMachine'];

/** A runtime extension on loopback that offers any change in place, for the Machines of one namespace. */
export async function startExtension(namespace: string) {
  const algorithm = 'ECDSA-P256';
  const ca = await createAuthority({ commonName: 'extensions', algorithm });
  const options = { commonName: 'updater', usages: ['server'], hosts: ['127.0.0.1'], lifeMs: 86_400_000, algorithm };
  const extension = {
    /** How it takes `CanUpdateMachine`. */
    answers: 'offer' as 'offer' | 'decline' | 'Failure' | 'down',
    /** Does the work of `UpdateMachine`, and says whether that is done. */
    update: async (_desired): Promise<boolean> => true,
    requests: [] as { kind: string; current?; desired? }[],
  };

  async function respond({ kind, desired }) {
    if (kind === 'DiscoveryRequest') {
      const handler = (hook: string) => ({ name: hook.toLowerCase(), requestHook: { apiVersion: HOOKS, hook } });
      return { handlers: ['CanUpdateMachine', 'UpdateMachine'].map(handler) };
    }
    if (kind === 'UpdateMachineRequest') return { retryAfterSeconds: (await extension.update(desired)) ? 0 : 1 };
    if (extension.answers === 'Failure') return { status: 'Failure', message: JSON.stringify(desired) };
    const patchOf = (part: string) => btoa(JSON.stringify([{ op: 'add', path: '/spec', value: desired[part].spec }]));
    const patches = PARTS.map((part) => [`${part}Patch`, { patchType: 'JSONPatch', patch: patchOf(part) }]);
    return extension.answers === 'offer' ? Object.fromEntries(patches) : {};
  }

  const server = createServer(await issueCertificate(ca, options), async (request, response) => {
    const body = await json(request);
    if (extension.answers === 'down' && body.kind === 'CanUpdateMachineRequest') return request.socket.destroy();
    extension.requests.push(body);
    const answer = await respond(body).catch((error) => ({ status: 'Failure', message: String(error) }));
    response.end(JSON.stringify({ status: 'Success', ...answer }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  const config = {
    apiVersion: 'runtime.cluster.x-k8s.io/v1beta2',
    kind: 'ExtensionConfig',
    metadata: { name: 'updater' },
    spec: {
      clientConfig: { url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`, caBundle: btoa(ca.cert) },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    },
  };
  return Object.assign(extension, { config, stop: () => server.close().closeAllConnections() });
}
