import { afterAll, beforeAll, expect, test } from 'vitest';
import { KUBEADM_PROVIDERS } from '../../bench/upstream/managers.js';
import { plainCluster, VERSION } from '../../bench/upstream/manifests.js';
import { ConfigMaps, Nodes } from '../../src/api/core.js';
import { KubeadmConfigs } from '../../src/api/kubeadm-config.js';
import { Annotation } from '../../src/api/names.js';
import { hasAnnotation } from '../../src/api/objects.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { eventually, InMemoryCluster } from '../support/upstream/cluster.js';
import { startExtension } from '../support/upstream/extension.js';
import { besideUpstream } from '../support/upstream/site.js';

const NAME = 'metal';
const SECRET = 'password=hunter2hunter2';
const GATES = { settings: { 'feature-gates': 'ClusterTopology=true,RuntimeSDK=true,InPlaceUpdates=true' } };

besideUpstream(
  KUBEADM_PROVIDERS,
  (site) => {
    let cluster: InMemoryCluster;
    let extension: Awaited<ReturnType<typeof startExtension>>;
    let original: Awaited<ReturnType<InMemoryCluster['identity']>>;
    let broken = false;
    beforeAll(async () => {
      [cluster, extension] = [new InMemoryCluster(site(), NAME), await startExtension(NAME)];
    });
    afterAll(() => {
      cluster.stopWatching();
      extension.stop();
    });
    const step = (title: string, tell: () => Promise<void>) =>
      test(title, async ({ skip }) => {
        skip(broken, 'an earlier step left the cluster in an unknown state');
        broken = true;
        await tell();
        broken = false;
      });

    const configs = () => site().kube.list(KubeadmConfigs, cluster.selection);
    const hosts = async () => JSON.parse(await cluster.kubectl('get', 'devmachines', '-o', 'json')).items;
    const marked = async () =>
      (await cluster.machines()).filter((one) => hasAnnotation(one, Annotation.updateInProgress));
    const setFile = (content: string) =>
      cluster.edit({ kubeadmConfigSpec: { files: [{ path: '/etc/motd', content }] } });
    const says = (type: string, reason: string, text = '') =>
      eventually(async () =>
        expect(await cluster.condition(type)).toMatchObject({
          status: 'True',
          reason,
          message: expect.stringContaining(text),
        }),
      );
    const template = (name: string, inMemory: object) => ({
      ...plainCluster(NAME).find(({ kind }) => kind === 'DevMachineTemplate'),
      metadata: { namespace: NAME, name },
      spec: { template: { spec: { backend: { inMemory } } } },
    });

    step('a cluster that upstream has built is taken over beside an extension', async () => {
      const objects = plainCluster(NAME).filter(({ kind }) => kind !== 'DevMachineTemplate');
      const plane = objects.find(({ kind }) => kind === 'KubeadmControlPlane');
      plane.spec.kubeadmConfigSpec = { ...plane.spec.kubeadmConfigSpec, postKubeadmCommands: ['true'] };
      const first = template(NAME, { vm: { provisioning: { startupDuration: '1s', startupJitter: '0.1' } } });
      await cluster.create([...objects, first, template('plain', {}), extension.config]);
      await cluster.settled({ replicas: 3, version: VERSION.old });
      expect(await cluster.handover('takeover')).toMatchObject({ outcome: 'done' });
      await cluster.settled({ replicas: 3 });
      original = await cluster.identity();
    });

    step('an extension that is down or fails gives a wait, and no replacement', async () => {
      extension.answers = 'down';
      await setFile(SECRET);
      await says('Waiting', 'ExtensionAnswer');
      await says('NeedsAttention', 'Advice', 'ExtensionConfig updater gave no answer');
      extension.answers = 'Failure';
      await says('NeedsAttention', 'Advice', 'did not answer with Success');
      expect(await cluster.identity()).toEqual(original);
      expect((await cluster.shadow()).mayUpdateInPlace).toHaveLength(3);
    });

    step('one that does not finish holds up the other Machines', async () => {
      Object.assign(extension, { answers: 'offer', update: async () => false });
      // A new spec is asked about at once, without the failed call's backoff.
      await setFile(`${SECRET}\n`);
      await says('Waiting', 'InPlaceUpdate', 'kubectl delete machine');
      await eventually(async () =>
        expect(extension.requests.filter(({ kind }) => kind === 'UpdateMachineRequest').length).toBeGreaterThan(4),
      );
      const [machine, ...others] = await marked();
      expect(others).toEqual([]);
      expect(conditionOf(machine, 'UpToDate')).toMatchObject({ status: 'False', reason: 'Updating' });
      expect((await cluster.plane()).status).toMatchObject({ replicas: 3, upToDateReplicas: 0 });
    });

    step('once it does, every Machine has the change and keeps its host', async () => {
      extension.update = async () => true;
      await cluster.settled({ replicas: 3 });
      expect(await cluster.identity()).toEqual(original);
      for (const { spec } of await configs()) {
        expect(spec.files).toMatchObject([{ content: `${SECRET}\n` }]);
        expect(spec).not.toHaveProperty('initConfiguration');
      }
      expect(`${JSON.stringify((await cluster.plane()).status)}${await site().log()}`).not.toContain('hunter2');
    });

    step(
      "an upgrade drops the fields that upstream's field manager owns, and counts the old version to the end",
      async () => {
        const seen = [];
        extension.update = async ({ machine }) => {
          const { status } = await cluster.plane();
          const { workload } = await site().quorate(['snapshot', NAME, '--namespace', NAME]);
          const leader = workload.etcd.members.find(({ id }) => id === workload.etcd.leaderId).name;
          await cluster.workload(async (kube) => {
            const { data } = await kube.get(ConfigMaps, { namespace: 'kube-system', name: 'kubeadm-config' });
            const written = data.ClusterConfiguration.includes(VERSION.new);
            seen.push({
              version: status.version,
              marked: (await marked()).length,
              written,
              leads: leader === machine.metadata.name,
            });
            await kube.patch(
              Nodes,
              { name: machine.metadata.name },
              { status: { nodeInfo: { kubeletVersion: machine.spec.version } } },
            );
          });
          return true;
        };
        // Then only the managed fields say what came from it.
        await cluster.kubectl('delete', 'devmachinetemplate', NAME);
        await cluster.edit({
          version: VERSION.new,
          machineTemplate: { spec: { infrastructureRef: { name: 'plain' } } },
          kubeadmConfigSpec: { postKubeadmCommands: null },
        });
        await cluster.settled({ replicas: 3, version: VERSION.new });
        expect(await cluster.identity()).toEqual(original);
        expect(seen.length).toBeGreaterThanOrEqual(3);
        expect(seen).toEqual(seen.map(() => ({ version: VERSION.old, marked: 1, written: true, leads: false })));
        for (const { spec, metadata } of await hosts()) {
          expect(spec).toEqual({ backend: { inMemory: {} }, providerID: expect.any(String) });
          expect(metadata.annotations[Annotation.clonedFromName]).toBe('plain');
        }
        for (const { spec } of await configs()) expect(spec).not.toHaveProperty('postKubeadmCommands');
        await eventually(async () =>
          expect((await configs()).filter((one) => hasAnnotation(one, Annotation.certificatesExpiry))).toHaveLength(3),
        );
      },
    );

    step('upstream finds nothing to do after a release', async () => {
      expect(await cluster.handover('release')).toMatchObject({ outcome: 'done' });
      await eventually(async () => expect(await cluster.condition('Paused')).toMatchObject({ status: 'False' }));
      await cluster.settled({ replicas: 3, version: VERSION.new });
      expect(await cluster.identity()).toEqual(original);
      expect(await cluster.handover('takeover')).toMatchObject({ outcome: 'done' });
    });

    step('a change that the extension declines replaces the Machines', async () => {
      extension.answers = 'decline';
      await setFile('declined');
      const uids = (await cluster.settled({ replicas: 3 })).map(({ metadata }) => metadata.uid);
      expect(uids.filter((uid) => original.uids.includes(uid))).toEqual([]);
    });
  },
  { core: GATES },
);
