// The join guard's stories, with the real operating-system-manager and its stock Ubuntu profile.
import { existsSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { upstreamFile } from '../../bench/upstream/managers.js';
import { ConfigMaps, Secrets } from '../../src/api/core.js';
import { KubeOneDeployments, OsConfigs, OsProfiles } from '../../src/api/kubeone.js';
import { flags, startServer } from '../../src/local/stack/server.js';
import { profile, secret } from '../support/kubeone/objects.js';
import { TestPool } from '../support/kubeone/pool.js';
import { KUBEONE_CRDS, type KubeOneSite, startKubeOneSite } from '../support/kubeone/site.js';
import { joinGuardStories } from '../support/kubeone/stories.js';
import { until } from '../support/workload/server.js';

function obstacle() {
  if (!process.env.QUORATE_UPSTREAM_BIN) return 'QUORATE_UPSTREAM_BIN is not set';
  if (!existsSync(upstreamFile('osm-controller'))) return 'QUORATE_UPSTREAM_BIN has no osm-controller';
  if (!existsSync(KUBEONE_CRDS)) return "KubeOne's CRDs are not beside the project";
  if (Object.keys(networkInterfaces()).join() !== 'lo')
    return 'only npm run test:upstream gives it a network of its own';
  return undefined;
}
const skipped = obstacle();
const namespace = 'kube-system';

describe.skipIf(skipped)(`beside operating-system-manager${skipped ? ` (skipped: ${skipped})` : ''}`, () => {
  let site: KubeOneSite;
  let osm: Awaited<ReturnType<typeof startServer>>;

  beforeAll(async () => {
    site = await startKubeOneSite();
    const { kube } = site;
    const cluster = { server: kube.transport.server };
    const data = {
      kubeconfig: JSON.stringify({ apiVersion: 'v1', kind: 'Config', clusters: [{ name: '', cluster }] }),
    };
    const metadata = { namespace: 'kube-public', name: 'cluster-info' };
    await kube.create(ConfigMaps, { apiVersion: 'v1', kind: 'ConfigMap', metadata, data });
    await kube.create(Secrets, secret('cloud-init-settings', 'cloud-init-getter-token', { token: 'never-used' }));
    const settings = flags({
      kubeconfig: site.env.KUBECONFIG,
      namespace,
      'leader-elect': false,
      'health-probe-address': 0,
      'metrics-address': 0,
    });
    osm = await startServer({
      name: 'operating-system-manager',
      command: [upstreamFile('osm-controller'), ...settings],
      logPath: join(site.dir, 'osm.log'),
      stopWith: 'SIGKILL',
      probe: async () => expect(await kube.get(OsProfiles, { namespace, name: 'osp-ubuntu' })).toBeDefined(),
    });
  });
  afterAll(async () => {
    await osm?.stop();
    await site?.stop();
  });

  joinGuardStories(() => site);

  const answerFor = async (name: string) =>
    JSON.parse((await site.report('-l', `workerset=${name}`, '-o', 'json')).stdout).items[0];
  const change = (name: string, metadata: object) =>
    site.kube.patch(KubeOneDeployments, { namespace, name }, { metadata });

  test('an annotation, unlike a label, makes OSM rebuild the config', async () => {
    const pool = await TestPool.create(site.kube, 'annotated');
    const first = (await pool.config())?.metadata.uid;
    await change('annotated', { annotations: { note: 'hello' } });
    await until(async () => expect((await pool.config())?.metadata.uid ?? first).not.toBe(first));
  });

  test('the advice for a custom profile that bakes its token cures the pool', async () => {
    await site.kube.create(OsProfiles, profile('ours-cured', 'bakes'));
    await TestPool.create(site.kube, 'cured', 'ours-cured');
    const { spec } = profile('ours-cured', 'downloads', 'v2.0.0');
    await site.kube.patch(OsProfiles, { namespace, name: 'ours-cured' }, { spec });
    expect((await answerFor('cured')).findings).toMatchObject([{ reason: 'TokenBaked' }, { reason: 'ConfigOutdated' }]);
    await site.kube.delete(OsConfigs, { namespace, name: 'cured-kube-system-config' });
    await site.kube.delete(Secrets, {
      namespace: 'cloud-init-settings',
      name: 'cured-kube-system-provisioning-config',
    });
    await change('cured', { labels: { cured: 'true' } });
    await until(async () =>
      expect(await answerFor('cured')).toMatchObject({
        verdict: 'canJoin',
        token: { source: 'download' },
        findings: [],
      }),
    );
  });

  test('a token that OSM bakes into Ignition is found', async () => {
    const baking = profile('ours-flatcar', 'bakes');
    const spec = { ...baking.spec, osName: 'flatcar', provisioningUtility: 'ignition' };
    await site.kube.create(OsProfiles, { ...baking, spec });
    const pool = await TestPool.create(site.kube, 'flatcar', 'ours-flatcar', 'flatcar');
    const [token] = await pool.labelled();
    // Without the config, only the Secret can give the answer.
    await site.kube.delete(OsConfigs, { namespace, name: 'flatcar-kube-system-config' });
    expect((await answerFor('flatcar')).token).toMatchObject({ source: 'inline', id: token?.metadata.name.slice(-6) });
  });
});
