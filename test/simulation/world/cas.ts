import { X509Certificate } from 'node:crypto';
import { parse, stringify } from 'yaml';
import { spareSecretName } from '../../../src/api/ca.js';
import { ConfigMaps, Nodes, Secrets } from '../../../src/api/core.js';
import { Machines } from '../../../src/api/machine.js';
import { Annotation, Label, secretName } from '../../../src/api/names.js';
import { annotationOf, hasAnnotation, isDeleting } from '../../../src/api/objects.js';
import { MachineDeployments } from '../../../src/api/pool.js';
import { secretText } from '../../../src/clients/kube/secret-data.js';
import { blocksIn } from '../../../src/clients/pki/inspect.js';
import { timestamp } from '../../../src/objects/conditions.js';
import { SECOND } from '../clock.js';
import { storedConfiguration } from '../truth.js';
import { CLUSTER, OF_CLUSTER, objectOf } from './manifests.js';
import { workerSpec } from './worker.js';
import type { World } from './world.js';

const PURPOSES = ['ca', 'etcd', 'proxy', 'sa'] as const;
const SHARED = 'extension-apiserver-authentication';

/** By purpose: the certificates that somebody trusts, and the one whose key has signed what it presents. */
type Keys = Record<string, { trusted: string[]; signer: string }>;

const publicKeys = new Map<string, string>();
function keyOf(block: string): string {
  if (!publicKeys.has(block))
    publicKeys.set(block, String(new X509Certificate(block).publicKey.export({ type: 'spki', format: 'pem' })));
  return publicKeys.get(block);
}

const asKubeconfig = (pem: string): string =>
  stringify({ clusters: [{ cluster: { 'certificate-authority-data': btoa(pem) } }] });
const trustedBy = (kubeconfig: string): string[] =>
  blocksIn(atob(parse(kubeconfig).clusters[0].cluster['certificate-authority-data']));

/**
 * Who holds which keys, and a pool of workers. A host has those of the Secrets when its boot data was rendered. A worker
 * trusts what cluster-info said when it joined, and has its certificate from the oldest controller manager.
 */
export class Cas {
  keysMade = 0;
  private readonly first: Keys;
  private readonly given = new Map<string, Keys>();
  /** How many phases had begun when each Machine was made. */
  private readonly madeAfter = new Map<string, number>();
  private readonly leaving = new Set<string>();
  private phases = 0;
  /** When the pool's present MachineSet was made. */
  private setMadeAt: number;
  private workersMade = 0;
  private consented = false;

  constructor(private readonly world: World) {
    const { management, workload, machines, clock } = world;
    const pem = this.certificates('ca');
    this.first = this.inSecrets;
    this.setMadeAt = clock.now;
    for (const { metadata } of machines) this.given.set(metadata.name, this.first);
    const data = { kubeconfig: asKubeconfig(pem) };
    workload.create(objectOf(ConfigMaps, { name: 'cluster-info', namespace: 'kube-public' }, { data }));
    workload.create(objectOf(ConfigMaps, { name: SHARED, namespace: 'kube-system' }, { data: {} }));
    management.create(objectOf(MachineDeployments, { name: 'pool', labels: OF_CLUSTER }, { spec: {} }));
    management.onChange((object, before, after) => {
      if (object.kind === 'Cluster' && isDeleting(object)) clock.after(SECOND, () => this.deletePool());
      if (!after || !world.plane || isDeleting(world.plane)) return;
      if (object.kind === Machines.kind) this.onMachine(before, after);
      else if (object.kind === Secrets.kind) this.onSecret(before, after);
      else if (object.kind === MachineDeployments.kind) this.onPool(before, after);
      else if (object.kind === world.plane.kind) this.onPlane(before, after);
    });
  }

  isOfEarlierPhase(name: string): boolean {
    return (this.madeAfter.get(name) ?? 0) < this.phases;
  }

  /** Its Node comes once it has booted. */
  addWorker(replaced?: string): void {
    const { world } = this;
    const { management, workload, clock } = world;
    const name = `w${++this.workersMade}`;
    const labels = { ...OF_CLUSTER, [Label.deploymentName]: 'pool' };
    const spec = { ...workerSpec(name), version: world.plane.spec.version };
    management.create(objectOf(Machines, { name, labels }, { spec }));
    const join = (): unknown => {
      const signer = [...world.hosts.values()].find((host) => host.servesApi);
      if (!world.plane || !management.get(Machines, name)) return replaced && this.removeWorker(replaced);
      if (!world.takesWrites || !signer) return clock.after(20 * SECOND, join);
      const trusted = trustedBy(workload.get(ConfigMaps, 'cluster-info').data.kubeconfig);
      this.given.set(name, { ca: { trusted, signer: this.given.get(signer.name).ca.signer } });
      workload.create(objectOf(Nodes, { name }));
      management.update(Machines, name, { status: { nodeRef: { name } } });
      world.note('worker', `${name} joins`);
      this.judge();
      if (replaced) this.removeWorker(replaced);
    };
    clock.after(world.pace('boot'), join);
  }

  replaceWorkers(names: string[]): void {
    for (const name of names.filter((one) => !this.leaving.has(one))) {
      this.leaving.add(name);
      this.addWorker(name);
    }
  }

  private get workers(): string[] {
    const all = this.world.management.list(Machines);
    return all.filter(({ spec }) => spec.infrastructureRef.kind === 'None').map(({ metadata }) => metadata.name);
  }

  /** Core deletes the workers of a Cluster that is being deleted. */
  private deletePool(): void {
    this.setMadeAt = Date.parse('9999-01-01');
    for (const name of this.workers) this.removeWorker(name);
  }

  private removeWorker(name: string): void {
    this.given.delete(name);
    this.world.workload.delete(Nodes, { name });
    this.world.management.update(Machines, name, { metadata: { finalizers: [] } });
    this.world.management.delete(Machines, { name });
  }

  /** What is left to do, once the keys are to be `wanted`. */
  shortfall(wanted: 'old' | 'renewed' | 'new'): string | undefined {
    const { management, workload } = this.world;
    const now = this.inSecrets;
    for (const [purpose, { trusted, signer }] of Object.entries(now)) {
      const { signer: first } = this.first[purpose];
      const is = signer === first ? 'old' : keyOf(signer) === keyOf(first) ? 'renewed' : 'new';
      if (trusted.length > 1 || is !== (wanted === 'renewed' && purpose === 'sa' ? 'old' : wanted))
        return `the Secret for ${purpose} has ${trusted.length} certificates, of which the first is ${is}`;
      const other = this.holders.find(([, keys]) => keys[purpose] && keys[purpose].trusted.join() !== signer);
      if (other) return `${other[0]} trusts other certificates for ${purpose} than the Secret`;
    }
    const kubeconfig = secretText(management.get(Secrets, secretName(CLUSTER, 'kubeconfig')), 'value');
    if (trustedBy(kubeconfig).join() !== now.ca.signer) return 'the kubeconfig trusts other certificates';
    const shared = blocksIn(workload.get(ConfigMaps, SHARED).data['client-ca-file'] ?? '');
    if (shared.some((block) => keyOf(block) !== keyOf(now.ca.signer))) return `${SHARED} trusts a dropped CA`;
    if (this.namesSigner) return 'kubeadm-config still names the signer';
    return management.get(Secrets, spareSecretName(CLUSTER)) && 'the spare keys are left';
  }

  private certificates(purpose): string {
    return secretText(this.world.management.get(Secrets, secretName(CLUSTER, purpose)), 'tls.crt') ?? '';
  }

  private get inSecrets(): Keys {
    const purposes = PURPOSES.filter((purpose) => purpose !== 'etcd' || !this.world.setup.externalEtcd);
    return Object.fromEntries(
      purposes.map((purpose) => {
        const trusted = blocksIn(this.certificates(purpose));
        return [purpose, { trusted, signer: trusted[0] }];
      }),
    );
  }

  private get holders(): [string, Keys][] {
    const { hosts, management } = this.world;
    return [...this.given].filter(([name]) =>
      hosts.has(name) ? !hosts.get(name).destroyed : management.get(Machines, name),
    );
  }

  private get namesSigner(): boolean {
    const stored = storedConfiguration(this.world.workload.get(ConfigMaps, 'kubeadm-config'));
    return JSON.stringify(stored).includes('cluster-signing-cert-file');
  }

  /** Quorate's own clients, and each host to come, have the Secrets' keys. */
  private judge(): void {
    const parties: [string, Keys][] = [...this.holders, ['the Secrets', this.inSecrets]];
    for (const [who, keys] of parties)
      for (const [other, presented] of parties)
        for (const purpose in keys)
          if (presented[purpose] && !keys[purpose].trusted.map(keyOf).includes(keyOf(presented[purpose].signer)))
            this.world.invariants.fail('7 (trust)', `${who} would refuse ${other}, by the keys for ${purpose}`);
  }

  private onMachine(before, { metadata: { name }, spec }): void {
    const { management, workload, flavour, invariants } = this.world;
    if (spec.infrastructureRef.kind === 'None') return;
    if (!before) this.madeAfter.set(name, this.phases);
    if (!spec.bootstrap.dataSecretName || this.given.has(name)) return;
    const keys = this.inSecrets;
    this.given.set(name, keys);
    this.judge();
    // An API server adds its own, and takes none away.
    const shared = workload.get(ConfigMaps, SHARED).data['client-ca-file'] ?? '';
    const added = [...new Set([...blocksIn(shared), ...keys.ca.trusted])].join('\n');
    workload.update(ConfigMaps, SHARED, { data: { 'client-ca-file': added } });
    if (this.isOfEarlierPhase(name)) return;
    const prepares = JSON.stringify(management.get(flavour.configs, name).spec).includes('ca-signer.crt');
    if (keys.ca.trusted.length > 1 ? !(prepares && this.namesSigner) : this.namesSigner)
      invariants.fail('7 (signer)', `the controller manager of ${name} would not start`);
    if (trustedBy(workload.get(ConfigMaps, 'cluster-info').data.kubeconfig).join() !== keys.ca.trusted.join())
      invariants.fail('7 (trust)', `${name} joins while cluster-info is that of another phase`);
  }

  private onSecret(before, after): void {
    const { management, plane, invariants } = this.world;
    const purpose = PURPOSES.find((one) => after.metadata.name === secretName(CLUSTER, one));
    if (!purpose || before?.data === after.data) return;
    const what = `${after.metadata.name} changes`;
    if (!hasAnnotation(plane, Annotation.caRequest)) invariants.fail('7 (one CA)', `${what} unasked`);
    if (!(purpose in this.first)) invariants.fail('7 (one CA)', `${what}, although it was supplied`);
    const spare = Object.values(management.get(Secrets, spareSecretName(CLUSTER))?.data ?? {});
    if (![before, after].every(({ data }) => spare.includes(data['tls.key'])))
      invariants.fail('7 (stored first)', `${what} before both keys are stored`);
    this.judge();
  }

  private onPlane(before, after): void {
    const { invariants } = this.world;
    const read = (plane, name) => JSON.parse((plane && annotationOf(plane, name)) ?? '{}');
    const [was, is, request] = [
      read(before, Annotation.caProgress),
      read(after, Annotation.caProgress),
      read(after, Annotation.caRequest),
    ];
    this.consented ||= request.replaceWorkers;
    if (was.id === is.id && was.phase === is.phase) return;
    this.phases++;
    this.world.note('phase', is.phase);
    if (hasAnnotation(after, Annotation.hold))
      invariants.fail('17 (held)', `the phase ${is.phase} begins under a hold`);
    const ahead = { trust: ['sign', 'drop'], sign: ['drop'], signWithOld: ['dropNew'] }[request.upTo];
    if (ahead?.includes(is.phase)) invariants.fail('7 (asked)', `the phase ${is.phase} begins unasked`);
  }

  /** As upstream's controller: a MachineSet from before that time is replaced once it has come, and only once. */
  private onPool(before, after): void {
    const { clock, invariants } = this.world;
    const at = Date.parse(after.spec.rollout?.after);
    if (!at || before.spec === after.spec) return;
    if (!this.consented) invariants.fail('consent', 'the pool is rolled without consent');
    clock.after(Math.max(at - clock.now, 0) + 10 * SECOND, () => {
      if (!this.world.plane || timestamp(this.setMadeAt) >= timestamp(at)) return;
      this.setMadeAt = clock.now;
      this.replaceWorkers(this.workers);
    });
  }
}
