// Marked secrets go into a control plane and a pool, which are created, upgraded and refused. The steps follow each other.
import { once } from 'node:events';
import { createServer } from 'node:tls';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { Clusters } from '../../src/api/cluster.js';
import { CustomResourceDefinitions, Events, Nodes, Secrets } from '../../src/api/core.js';
import { KubeadmConfigs, KubeadmConfigTemplates } from '../../src/api/kubeadm-config.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation, Label } from '../../src/api/names.js';
import { refOf } from '../../src/api/objects.js';
import { MachineDeployments } from '../../src/api/pool.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import { KubeClient } from '../../src/clients/kube/client.js';
import { secretData, secretText } from '../../src/clients/kube/secret-data.js';
import { selfContainedConfig } from '../../src/clients/kube/self-contained.js';
import { createAuthority, issueCertificate } from '../../src/clients/pki/authority.js';
import { expiryOf } from '../../src/clients/pki/inspect.js';
import { WorkloadPool } from '../../src/clients/workload/pool.js';
import { copies, hashesOf, hostSecrets, kubeadmSecrets, leaksIn, marked } from '../support/planted.js';
import { policyOf } from '../support/policy.js';
import { TestCluster, VERSION } from '../support/site/cluster.js';
import { histories, keysOf, outputs } from '../support/site/exposure.js';
import { METAL_GROUP, MetalMachines, MetalMachineTemplates, MetalProvider } from '../support/site/metal.js';
import { Denial } from '../support/site/webhook.js';
import { type Site, startSite } from '../support/site.js';
import { poolOf, reference } from '../support/standalone.js';
import { until } from '../support/workload.js';

const OLD = 'v1.33.4';
const namespace = 'edge';
const algorithm = 'ECDSA-P256';

/** A worker gets its boot data, and never boots. */
class ServersOnly extends MetalProvider {
  protected override async start(name, machine, providerID) {
    if (Label.controlPlane in machine.metadata.labels) await super.start(name, machine, providerID);
  }
}
class Edge extends TestCluster {
  override readonly provider = new ServersOnly(this.management, this.name, this.workload);
}

let site: Site;
let edge: TestCluster;
const hosts = (name, spec) => edge.create(MetalMachineTemplates, { metadata: { name }, spec: { template: { spec } } });
const blockedBy = (text) => until(async () => expect((await edge.condition('Blocked'))?.message).toContain(text));
const secret = (name) => site.management.get(Secrets, { namespace, name });
const setKubeconfig = (value) =>
  site.management.patch(Secrets, { namespace, name: 'edge-kubeconfig' }, { data: secretData({ value }) });

beforeAll(async () => {
  site = await startSite();
  const name = `${MetalMachines.plural}.${METAL_GROUP}`;
  const { spec } = await site.management.get(CustomResourceDefinitions, { name });
  const hostSpec = spec.versions[0].schema.openAPIV3Schema.properties.spec;
  hostSpec.properties.pin = { type: 'string', pattern: '^[0-9]+$' };
  hostSpec['x-kubernetes-validations'] = [{ rule: '!has(self.pin)', messageExpression: '"too weak: " + self.pin' }];
  await site.management.patch(CustomResourceDefinitions, { name }, { spec });
  edge = await site.cluster(namespace, Edge);
});
afterAll(() => site?.stop());

test('the secrets reach the hosts, through a create and an upgrade', async () => {
  const kubeadmConfigSpec = kubeadmSecrets();
  kubeadmConfigSpec.files.push({ path: '/etc/lent', contentFrom: { secret: { name: 'lent', key: 'text' } } });
  await edge.create(Secrets, { metadata: { name: 'lent' }, data: secretData({ text: marked('lent') }) });
  await edge.apply({ version: OLD, kubeadmConfigSpec }, { host: { password: marked('host') }, annotations: copies() });
  await edge.settled();
  await site.management.patch(Secrets, { namespace, name: 'edge-ca' }, { metadata: { annotations: copies() } });
  await edge.edit({ version: VERSION, machineTemplate: { metadata: { annotations: { note: marked('note') } } } });
  await edge.settled();

  const [{ metadata, spec }] = await edge.machines();
  const bootData = secretText(await secret(spec.bootstrap.dataSecretName), 'value');
  for (const place of ['lent', 'serverfile', 'serverkubeletarg']) expect(bootData).toContain(marked(place));
  expect(metadata.annotations.note).toBe(marked('note'));
  const stored = await edge.workload.kube.transport.json({ path: '/api/v1/namespaces/kube-system/configmaps' });
  expect(JSON.stringify(stored)).toContain(marked('apiserverarg'));
});

test('a change to them waits for approval, and neither its approver nor a bundle learns of one', async () => {
  const policy = policyOf({ waves: [{ name: 'production', approval: true }] });
  policy.metadata.annotations = copies();
  await site.management.create(RolloutPolicies, policy);
  const { spec } = await edge.plane();
  const { files, users, preKubeadmCommands, joinConfiguration } = hostSecrets('waiting');
  const apiServer = { extraArgs: [{ name: 'harmless-name', value: marked('waitingarg') }] };
  const kubeadmConfigSpec = {
    files,
    users,
    preKubeadmCommands,
    joinConfiguration,
    clusterConfiguration: { apiServer },
  };
  await edge.edit({ kubeadmConfigSpec });
  await until(async () => expect(await edge.condition('Waiting')).toMatchObject({ reason: 'RolloutApproval' }));
  const plane = await edge.plane();
  await edge.create(Events, {
    metadata: { name: 'quoting', annotations: copies() },
    involvedObject: { apiVersion: plane.apiVersion, kind: plane.kind, ...refOf(plane) },
    source: { component: 'another-controller' },
    type: 'Warning',
    reason: 'ApplyFailed',
    message: `cannot apply ${marked('event')}`,
  });

  const progress = plane.metadata.annotations[Annotation.progress];
  const approve = (...flags) => site.quorate(['approve', 'fleet', 'production', '--dry-run', ...flags]);
  const [text, json] = await Promise.all([approve(), approve('-o', 'json')]);
  const { change } = JSON.parse(json.stdout);
  // A person may paste a ticket into a reason.
  const { ticket } = JSON.parse(progress);
  await site.quorate(['hold', 'policy/fleet', '--reason', `look at ${change} and ${ticket} first`]);
  const printed = await outputs(site, edge, {});
  const shown = { progress, text: text.stdout + text.stderr, json: json.stdout + json.stderr };
  for (const [place, said] of Object.entries(shown)) {
    for (const field of ['files', 'preKubeadmCommands', 'harmless-name']) expect(said, place).toContain(field);
    expect(said, place).not.toMatch(/[0-9a-f]{64}/);
  }
  for (const [place, said] of Object.entries({ ...printed, ...shown })) expect(leaksIn(said), place).toEqual([]);

  const live = [await site.management.list(RolloutPolicies), await edge.versions(edge.planes), await edge.machines()];
  const hashes = hashesOf(JSON.stringify(live));
  expect(hashes).toEqual(expect.arrayContaining([change, ticket]));
  expect(printed['history edge -n edge --steps']).toContain(ticket);
  const bundle = Object.entries(printed).filter(([place]) => place.startsWith('bundle '));
  for (const [place, said] of bundle) expect(leaksIn(said, hashes), place).toEqual([]);
  expect(printed['bundle events.txt']).toMatch(/ApplyFailed.*another-controller.*left out/);
  expect(printed['bundle history.txt']).toMatch(/look at [0-9a-f]{8} and [0-9a-f]{12} first/);

  await edge.edit({ kubeadmConfigSpec: spec.kubeadmConfigSpec });
  await edge.settled();
  await site.management.delete(RolloutPolicies, policy.metadata);
  await site.management.delete(Events, { namespace, name: 'quoting' });
});

test("an API server's expiry is believed only from a certificate of the cluster's CA, expired or not", async () => {
  const pool = new WorkloadPool(site.management);
  onTestFinished(() => pool.close());
  const workload = await pool.connect(refOf(await site.management.get(Clusters, edge.key)));
  const [[node, { kubelet }]] = edge.workload.hosts;
  async function shown(ca) {
    const request = { commonName: 'api', usages: ['server'], lifeMs: -1_000, algorithm };
    const identity = await issueCertificate(ca, request);
    const server = createServer(identity, (socket) => socket.on('error', () => {}));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    kubelet.ports.set(7, { host: '127.0.0.1', port: server.address().port });
    return (await workload.apiServerExpiry(node, 7)) === expiryOf(identity.cert);
  }
  expect(await shown(edge.workload.authorities.ca)).toBe(true);
  await expect(shown(await createAuthority({ commonName: 'kubernetes', algorithm }))).rejects.toThrow('did not sign');
});

test('a server that fails verification gets no request, whatever the environment says', async () => {
  vi.stubEnv('NODE_TLS_REJECT_UNAUTHORIZED', '0');
  onTestFinished(() => void vi.unstubAllEnvs());
  const { cert } = await createAuthority({ commonName: 'kubernetes', algorithm });
  for (const [line, fault] of [
    [`certificate-authority-data: ${btoa(cert)}`, /certificate/],
    ['$&\n      tls-server-name: other.test', /altnames/],
  ]) {
    const text = edge.workload.kubeconfig.replace(/certificate-authority-data: .*/, line);
    await expect(new KubeClient(selfContainedConfig(text, 'it')).list(Nodes)).rejects.toThrow(fault);
  }
});

test("a webhook's refusal of a pool's Machine is shown without what it quotes", async () => {
  await edge.intercept({
    resource: KubeadmConfigs,
    operation: 'CREATE',
    admit({ spec }) {
      if (spec.verbosity) return new Denial(`forbidden: ${btoa(spec.files[0].content)} in ${JSON.stringify(spec)}`);
    },
  });
  for (const [name, verbosity] of [['workers'], ['refused', 1]]) {
    const template = { spec: { ...hostSecrets(name), verbosity } };
    await edge.create(KubeadmConfigTemplates, { metadata: { name, annotations: copies() }, spec: { template } });
    const infrastructureRef = reference(MetalMachineTemplates, 'edge');
    const pool = poolOf(name, { metadata: edge.key, spec: { replicas: 1 }, template: { infrastructureRef } });
    await edge.create(MachineDeployments, { ...pool, metadata: { name } });
  }
  await until(async () => {
    const [worker] = await site.management.list(Machines, { namespace, labels: { [Label.deploymentName]: 'workers' } });
    expect(secretText(await secret(worker.spec.bootstrap.dataSecretName), 'value')).toContain(marked('workersfile'));
    const { status } = await site.management.get(MachineDeployments, { namespace, name: 'refused' });
    expect(JSON.stringify(status)).toContain('denied the request: forbidden: ***');
  });
});

test("so is a validation error that quotes a provider's template", async () => {
  await hosts('invalid', { pin: marked('pin') });
  await edge.edit({ machineTemplate: { spec: { infrastructureRef: { name: 'invalid' } } } });
  await blockedBy('spec.pin: Invalid value');
  await blockedBy('too weak: ***');
});

test('so is a refusal that quotes the stored object, and not the patch', async () => {
  await edge.intercept({
    resource: KubeadmConfigTemplates,
    operation: 'UPDATE',
    admit({ metadata, spec }) {
      if (metadata.labels?.touched) return new Denial(`it runs ${spec.template.spec.preKubeadmCommands[0]}`);
    },
  });
  const patch = { metadata: { labels: { touched: 'yes' } } };
  await expect(site.management.patch(KubeadmConfigTemplates, { namespace, name: 'workers' }, patch)).rejects.toThrow(
    /denied the request: it runs \*{3}$/,
  );
  // The same refusal, past no guard of ours.
  const raw = await site
    .kubectl(['label', '-n', namespace, 'kubeadmconfigtemplate/workers', 'touched=yes'])
    .catch(String);
  expect(leaksIn(raw)).not.toEqual([]);
});

test('no history, log, Event, status or output holds a secret', async () => {
  const keys = await keysOf(site, edge);
  expect(keys.length).toBeGreaterThanOrEqual(10);
  const printed = await outputs(site, edge, { kubeadmConfigSpec: { ...kubeadmSecrets(), ...hostSecrets('edited') } });
  expect(Object.values(printed).join()).toContain('spec.kubeadmConfigSpec.files');

  const kubeconfig = secretText(await secret('edge-kubeconfig'), 'value');
  await setKubeconfig(kubeconfig.replace('https://', `https://me:${marked('kubeconfig')}@`));
  const refused = await site.quorate(['kubeconfig', 'edge', '-n', namespace]);
  expect(refused).toMatchObject({ exitCode: 1, stdout: '' });
  await until(async () => expect(await histories(site)).toContain('with no password or query in the URL'));

  const versions = await Promise.all(
    [Clusters, edge.planes, Machines, KubeadmConfigs].map((one) => edge.versions(one)),
  );
  const objects = [...versions.flat(), ...(await site.management.list(MachineDeployments))];
  const places = {
    ...printed,
    kubeconfig: refused.stderr,
    histories: await histories(site),
    log: await site.workerLog(),
    events: await site.kubectl(['get', 'events', '-A', '-o', 'json']),
    statuses: JSON.stringify(objects.map(({ status }) => status)),
  };
  for (const place of ['histories', 'log', 'statuses', 'history edge -n edge --steps', 'bundle history.txt'])
    expect(places[place], place).toContain('too weak: ***');
  expect(places.events).toContain('StepFailing');
  for (const [place, text] of Object.entries(places)) expect(leaksIn(text, keys), place).toEqual([]);
});

test('the search finds a secret that is put in a history', async () => {
  const [{ workflowId }] = await site.workflows("WorkflowType='controlPlane' AND ExecutionStatus='Running'");
  await site.temporal.workflow.getHandle(workflowId).signal('wake', btoa(`a ${marked('signal')}`));
  expect(leaksIn(await histories(site))).toHaveLength(1);
});
