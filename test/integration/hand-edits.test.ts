import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { ConfigMaps } from '../../src/api/core.js';
import type { TestCluster } from '../support/site/cluster.js';
import { type Site, startSite } from '../support/site.js';

let site: Site;
let edge: TestCluster;

beforeAll(async () => {
  site = await startSite();
  edge = await site.cluster('edge');
  await edge.apply();
  await edge.settled();
  await site.killWorker();
});
afterAll(() => site?.stop());

test.each([
  ['nothing in a kubeadm-config that nobody has edited', undefined, []],
  ['a name that was added to kubeadm-config by hand', ['by-hand.example'], ['apiServer.certSANs']],
])('shadow, takeover and plan warn of %s', async (_, certSANs, fields) => {
  const key = { namespace: 'kube-system', name: 'kubeadm-config' };
  const stored = parse((await edge.workload.kube.get(ConfigMaps, key)).data.ClusterConfiguration);
  const ClusterConfiguration = stringify({ ...stored, apiServer: { ...stored.apiServer, certSANs } });
  await edge.workload.kube.patch(ConfigMaps, key, { data: { ClusterConfiguration } });

  for (const command of [['shadow'], ['takeover', 'edge', '--dry-run'], ['plan', 'edge']]) {
    const [text, json] = await Promise.all(
      [[], ['-o', 'json']].map((output) => site.quorate([...command, '-n', 'edge', ...output])),
    );
    const answer = JSON.parse(json.stdout);
    expect([text.exitCode, (answer.items?.[0] ?? answer).droppedByRollout], text.stdout).toEqual([0, fields]);
    expect(text.stdout.match(/Warning: .*kubeadm-config: (.*)\. Move/)?.[1]).toBe(fields[0]);
    expect(text.stdout + json.stdout).not.toContain('by-hand.example');
  }
});
