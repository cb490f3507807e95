import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { ConfigMaps } from '../../../src/api/core.js';
import { KubeObject } from '../../../src/api/meta.js';
import { clusterScoped, groupOf, type Resource } from '../../../src/api/resource.js';
import type { Kube } from '../../../src/clients/kube/kube.js';
import { createAuthority, issueCertificate } from '../../../src/clients/pki/authority.js';
import { until } from '../workload.js';

const Configurations = clusterScoped('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', KubeObject);
const algorithm = 'ECDSA-P256';
const KNOCK = 'test.quorate.dev/knock';

interface Review<T> {
  uid: string;
  object: T;
  oldObject?: T;
}

export class Denial {
  constructor(readonly message: string) {}
}

export interface Rule<T extends KubeObject> {
  resource: Resource<T>;
  subresource?: 'status';
  operation: 'CREATE' | 'UPDATE';
  /** The write waits for this. It may return a JSON patch or a denial; if it throws, the write fails with a 500. */
  admit(object: T, before?: T): Promise<object[] | undefined> | object[] | Denial | undefined;
}

/** A real mutating webhook on loopback, for the writes in one namespace. It is in force when this resolves. */
export async function startWebhook<T extends KubeObject>(management: Kube, namespace: string, rule: Rule<T>) {
  const ca = await createAuthority({ commonName: 'webhook', algorithm });
  const identity = await issueCertificate(ca, {
    commonName: 'webhook',
    hosts: ['127.0.0.1'],
    lifeMs: 86_400_000,
    algorithm,
    usages: ['server'],
  });
  let inForce = false;
  const server = createServer(identity, async (incoming, reply) => {
    try {
      const { request: review, ...header } = (await json(incoming)) as { request: Review<T> };
      const knocked = review.object.kind === 'ConfigMap';
      inForce ||= knocked;
      const patch = knocked ? undefined : await rule.admit(review.object, review.oldObject);
      const denial = patch instanceof Denial && { allowed: false, status: { message: patch.message } };
      const change = Array.isArray(patch) && {
        patchType: 'JSONPatch',
        patch: Buffer.from(JSON.stringify(patch)).toString('base64'),
      };
      reply.setHeader('content-type', 'application/json');
      reply.end(JSON.stringify({ ...header, response: { uid: review.uid, allowed: true, ...change, ...denial } }));
    } catch {
      reply.writeHead(500).end();
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;

  const { resource, subresource, operation } = rule;
  const resources = [subresource ? `${resource.plural}/${subresource}` : resource.plural];
  const common = {
    clientConfig: { url: `https://127.0.0.1:${port}/`, caBundle: Buffer.from(ca.cert).toString('base64') },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    timeoutSeconds: 30,
  };
  const webhooks = [
    {
      ...common,
      name: 'admit.test.quorate.dev',
      rules: [{ apiGroups: [groupOf(resource)], apiVersions: ['*'], operations: [operation], resources }],
    },
    // The API server loads a configuration some time after it has stored it, and this one shows when.
    {
      ...common,
      name: 'knock.test.quorate.dev',
      objectSelector: { matchLabels: { [KNOCK]: String(port) } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }],
    },
  ];
  const { apiVersion, kind } = Configurations;
  const configuration = { apiVersion, kind, metadata: { name: `${namespace}-${port}` }, webhooks };
  await management.create(Configurations, configuration);
  let knocks = 0;
  await until(async () => {
    const metadata = { namespace, name: `knock-${port}-${knocks++}`, labels: { [KNOCK]: String(port) } };
    await management.create(ConfigMaps, { apiVersion: 'v1', kind: 'ConfigMap', metadata });
    if (!inForce) throw new Error('the webhook is not in force yet');
  });
  return server;
}

/** Stops the writes that match, so that a test can act at that exact moment. It starts out open. */
export class Gate {
  /** Says why nothing came, when nothing does. */
  explain = async () => '';
  private closed?: { arrive(): void; verdict: Promise<undefined> };

  pass() {
    this.closed?.arrive();
    return this.closed?.verdict;
  }

  /** Once `reached`, the writes that wait are let through or failed, and later ones pass. */
  close() {
    let [arrived, decide] = [false, (_allowed: boolean) => {}];
    const verdict = new Promise<undefined>((resolve, reject) => {
      decide = (allowed) => {
        this.closed = undefined;
        if (allowed) resolve(undefined);
        else reject(new Error('refused'));
      };
    });
    this.closed = { arrive: () => (arrived = true), verdict };
    return {
      reached: () =>
        until(() => {
          if (!arrived) throw new Error('no write has reached the gate');
        }).catch(async ({ message }) => Promise.reject(new Error(`${message}. ${await this.explain()}`))),
      allow: () => decide(true),
      fail: () => decide(false),
    };
  }
}
