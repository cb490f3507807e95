import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { HOST_ENV } from '../../src/local/host.js';
import { Hub } from '../../src/local/hub.js';
import { tied } from '../../src/local/tied.js';
import type { LiveCluster } from '../support/live/cluster.js';

const NODE_PORT = 30_080;
const metadata = { name: 'web', labels: { app: 'web' } };
const selector = { matchLabels: metadata.labels };

/**
 * Two web servers that answer with their Node's name. Both go to the first of `nodes` that takes pods, and one takes
 * longer to start than to stop. So only their disruption budget keeps a drain of that Node from ending the service.
 */
export async function deployWeb(live: LiveCluster, nodes: string[]): Promise<void> {
  const preferences = nodes.map((name, index) => ({
    weight: 100 / 10 ** index,
    preference: { matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] },
  }));
  const pod = {
    securityContext: { runAsUser: 1000 },
    terminationGracePeriodSeconds: 5,
    affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: preferences } },
    containers: [
      {
        name: 'web',
        image: 'localhost/busybox:local',
        // As process 1 it ignores SIGTERM, and so serves on while kube-proxy learns that it is leaving.
        command: ['sh', '-c', 'echo $NODE >/www/index.html && sleep 8 && exec httpd -f -p 8080 -h /www'],
        env: [{ name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }],
        readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 3, timeoutSeconds: 10 },
        volumeMounts: [{ name: 'www', mountPath: '/www' }],
      },
    ],
    volumes: [{ name: 'www', emptyDir: {} }],
  };
  const items = [
    { apiVersion: 'apps/v1', kind: 'Deployment', spec: { replicas: 2, selector, template: { metadata, spec: pod } } },
    {
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      // Without this policy, pods on a dead Node would hold up its drain.
      spec: { selector, minAvailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' },
    },
    {
      apiVersion: 'v1',
      kind: 'Service',
      spec: {
        type: 'NodePort',
        selector: metadata.labels,
        ports: [{ port: 80, targetPort: 8080, nodePort: NODE_PORT }],
      },
    },
  ];
  await live.applyInWorkload({ apiVersion: 'v1', kind: 'List', items: items.map((item) => ({ ...item, metadata })) });
}

/** Asks the web servers for a page without end, from the cluster's network. */
export class WebClient {
  /** With the Node that answered, which is empty where none did. */
  readonly requests: { node: string; at: Date }[] = [];
  private readonly child;

  constructor(dir: string) {
    const [hub] = Hub.all(dir);
    const client = [join(import.meta.dirname, 'web-client.js'), join(dir, 'hubs', hub.id, 'backends'), `${NODE_PORT}`];
    this.child = spawn(...tied(['nsenter', ...hub.enterCommand(), process.execPath, ...client]), {
      env: HOST_ENV,
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    createInterface(this.child.stdout).on('line', (node) => this.requests.push({ node, at: new Date() }));
  }

  stop(): void {
    this.child.kill();
  }
}
