// A whole rotation of the CAs, while a pod on a worker writes through its service account.
import { expect } from 'vitest';
import { Label } from '../../src/api/names.js';
import { CLUSTER, type LiveCluster, storiesOnOneCluster } from '../support/live/cluster.js';
import { addWorker, createCluster } from './machines.js';

// As most clients do, it reads the CAs once and its token each time. Each write tells of the attempts that have failed.
const SCRIPT = `account=/var/run/secrets/kubernetes.io/serviceaccount
/tools/busybox cp $account/ca.crt /tools/
while /tools/busybox sleep 2; do
  read -r token <$account/token
  body='{"metadata":{"generateName":"note-","labels":{"note":""}},"data":{"pod":"'$HOSTNAME'","failed":"'$failed'"}}'
  answer=$(curl -s -m 3 -o /dev/null -w '%{exitcode}:%{http_code}' --cacert /tools/ca.crt -H "Authorization: Bearer $token" \\
    -H 'Content-Type: application/json' -d "$body" https://$KUBERNETES_SERVICE_HOST/api/v1/namespaces/default/configmaps)
  if [ "$answer" = 0:201 ]; then failed=; else failed="$failed $answer"; fi
done`;

const story = storiesOnOneCluster();

async function notes(live: LiveCluster) {
  return JSON.parse(await live.inWorkload('get', 'configmaps', '-l', 'note', '-o', 'json')).items;
}

/** Resolves once one that has not written before does. */
function aNewPodWrites(live: LiveCluster, earlier: string[]): Promise<string> {
  return live.until('a new pod to write', async () =>
    (await notes(live)).map(({ data }) => data.pod).find((pod) => !earlier.includes(pod)),
  );
}

const pods: string[] = [];

story('a machine and a worker come up, and a pod writes', async (live) => {
  await createCluster(live, { replicas: 1, maxSurge: 1 });
  await addWorker(live);
  await live.inWorkload('create', 'rolebinding', 'notes', '--clusterrole=edit', '--serviceaccount=default:default');
  const metadata = { name: 'notes', labels: { app: 'notes' } };
  const volumeMounts = [{ name: 'tools', mountPath: '/tools' }];
  const nodeSelectorTerms = [{ matchExpressions: [{ key: Label.controlPlaneNode, operator: 'DoesNotExist' }] }];
  const spec = {
    terminationGracePeriodSeconds: 1,
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
    // The one image has the shell, and the other has curl.
    initContainers: [
      {
        name: 'shell',
        image: 'localhost/busybox:local',
        command: ['cp', '/usr/local/bin/busybox', '/tools/'],
        volumeMounts,
      },
    ],
    containers: [
      {
        name: 'notes',
        image: 'localhost/keepalived:local',
        command: ['/tools/busybox', 'sh', '-c', SCRIPT],
        volumeMounts,
      },
    ],
    volumes: [{ name: 'tools', emptyDir: {} }],
  };
  await live.applyInWorkload({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata,
    spec: { selector: { matchLabels: metadata.labels }, template: { metadata, spec } },
  });
  pods.push(await aNewPodWrites(live, pods));
});

for (const phase of ['trust', 'sign', 'drop'])
  story(`through the phase ${phase}, no server refuses the pod, and the pod no server`, async (live) => {
    const answer = await live.dev.run(
      'quorate',
      'ca',
      'rotate',
      CLUSTER,
      `--phase=${phase}`,
      '--yes',
      '--replace-workers',
      '-o',
      'json',
    );
    expect(JSON.parse(answer)).toMatchObject({ outcome: 'done', phase });
    live.takeNewKubeconfig();
    pods.push(await aNewPodWrites(live, pods));
    const written = await notes(live);
    const failures = written.flatMap(({ data }) => data.failed.split(' ').filter(Boolean));
    live.say(`the pods have written ${written.length} times, and failed with: ${failures.join(' ') || 'nothing'}`);
    // 60 is curl's code for a certificate that it does not trust.
    expect(failures.filter((one) => /^60:|:40[13]$/.test(one))).toEqual([]);
    await live.keptEveryWrite();
  });
