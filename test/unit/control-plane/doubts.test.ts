// States in which one sign says that a step is safe, and another that it is not.
import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { inspectKeyPair } from '../../../src/clients/pki/inspect.js';
import {
  ago,
  booting,
  conditions,
  DAY,
  dead,
  drained,
  find,
  HOOK,
  learner,
  MINUTE,
  object,
  planOf,
  site,
  stepOf,
  without,
} from '../../support/snapshot.js';

const annotate = (snapshot, annotations) => {
  Object.assign(find(snapshot, 'KubeadmControlPlane').metadata.annotations, annotations);
  return snapshot;
};

describe('a removal that was never confirmed', () => {
  function silent(workload, survivor = {}) {
    const removal = JSON.stringify({ memberId: '1', at: ago(70), survivors: ['m2', 'm3'], voters: 3 });
    const snapshot = site({
      machines: [{ ...drained, annotations: { [Annotation.memberRemoval]: removal } }, survivor, {}],
    });
    const failure = { error: 'refused', unreachableSince: ago(MINUTE) };
    return { ...snapshot, workload: workload === 'etcd' ? { ...snapshot.workload, etcd: failure } : failure };
  }

  it('is released behind a dead endpoint, where the others keep quorum', () => {
    expect(stepOf(silent('endpoint'))).toBe('releaseMachine m1');
  });

  it("is not, where a survivor's Node has failed", () => {
    expect(stepOf(silent('endpoint', { conditions: { NodeReady: 'False' } }))).toBe('blocked RemovalUnconfirmed');
  });

  it('is not, while the endpoint answers', () => {
    expect(stepOf(silent('etcd'))).toBe('wait Unreachable');
  });
});

describe('a released Machine that outlasts its host', () => {
  function lingering(member) {
    const snapshot = site({
      machines: [{ deleting: 'DeletingNode', deletedFor: 10 * MINUTE, member }, {}, {}, booting],
    });
    delete find(snapshot, 'Machine', 'm1').metadata.annotations[HOOK];
    find(snapshot, 'Machine', 'm4').status.addresses = [];
    snapshot.management = snapshot.management.filter((one) => one !== find(snapshot, 'Host', 'm1'));
    return snapshot;
  }

  it.each([
    ['learner', learner],
    ['voter', {}],
  ])("does not take its successor's %s for its own", (_, member) => {
    expect(stepOf(lingering(member))).toBe('wait HostDeletion');
  });

  it('has the dead voter removed that is on record as its own', () => {
    const snapshot = lingering(dead.member);
    expect(stepOf(snapshot)).toBe('wait HostDeletion');
    const removal = { memberId: '1', at: ago(5 * MINUTE), survivors: ['m2', 'm3'], voters: 3 };
    find(snapshot, 'Machine', 'm1').metadata.annotations[Annotation.memberRemoval] = JSON.stringify(removal);
    expect(stepOf(snapshot)).toBe('removeMember 1');
  });
});

describe('a cluster whose UID is not on record', () => {
  function withProviderIds(prefix) {
    const snapshot = site({ machines: [{ ...drained, member: false }, {}, {}] });
    for (const name of ['m1', 'm2', 'm3']) {
      find(snapshot, 'Machine', name).spec.providerID = `cloud://i-${name}`;
      find(snapshot, 'Node', name).spec.providerID = `${prefix}${name}`;
    }
    snapshot.workload.objects.push(object('v1', 'Namespace', 'kube-system'));
    return planOf(snapshot);
  }

  it("is this one where a Node has a Machine's provider ID, however it is spelt", () => {
    const { next, annotations } = withProviderIds('cloud:///zone/I-');
    expect([next.action, annotations[Annotation.clusterUid]]).toEqual(['releaseMachine', 'uid-kube-system']);
  });

  it('is another where only the names agree', () => {
    const { next, annotations } = withProviderIds('cloud://j-');
    expect([next.code, annotations[Annotation.clusterUid]]).toEqual(['WrongCluster', undefined]);
  });
});

describe('a private key', () => {
  it('may be missing from a CA, but not from the service account key', () => {
    const keyless = (name) => {
      const snapshot = site({ spec: { version: 'v1.33.5', 'rollout.strategy.rollingUpdate.maxSurge': 0 } });
      delete find(snapshot, 'Secret', name).data['tls.key'];
      return stepOf(snapshot);
    };
    expect(['site-ca', 'site-sa'].map(keyless)).toEqual(['deleteMachine m1', 'blocked SecretUnusable']);
  });

  it('may match any of the public keys of a service account', () => {
    const encodings = {
      publicKeyEncoding: { type: 'spki', format: 'pem' },
      privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
    };
    const [old, next] = [1, 2].map(() => generateKeyPairSync('ec', { namedCurve: 'P-256', ...encodings }));
    expect(inspectKeyPair(old.publicKey + next.publicKey, next.privateKey).fault).toBeUndefined();
    expect(inspectKeyPair(old.publicKey, next.privateKey).fault).toContain('does not match');
  });

  it('keeps a deleted voter whose replacement exists, but cannot join without it', () => {
    const snapshot = site({ machines: [drained, {}, {}, booting] });
    find(snapshot, 'Machine', 'm4').status.addresses = [];
    expect(stepOf(snapshot)).toBe('removeMember 1');
    expect(stepOf(without(snapshot, 'site-proxy'))).toBe('blocked SecretMissing');
  });
});

describe('growth under a hold', () => {
  const held = (options) => annotate(site(options), { [Annotation.hold]: '' });

  it('copies a Machine that joined, even where the first one looks youngest', () => {
    const flag = { 'kubeadmConfigSpec.joinConfiguration.nodeRegistration.name': 'held' };
    const config = { initConfiguration: {} };
    expect(planOf(held({ config, machines: [{}, {}, { init: true }], spec: { replicas: 5, ...flag } })).next.like).toBe(
      'm2',
    );
  });

  it('takes no Machine for current that does not show its template', () => {
    const snapshot = held({ spec: { replicas: 5, 'machineTemplate.spec.infrastructureRef.name': 'large' } });
    snapshot.management.push(object(find(snapshot, 'HostTemplate').apiVersion, 'HostTemplate', 'small'));
    find(snapshot, 'Host', 'm3').metadata.annotations = {};
    expect(planOf(snapshot).next).toMatchObject({ action: 'createMachine', like: 'm2' });
  });
});

it('takes kubelets that are ahead of their Machines for no downgrade', () => {
  const snapshot = site({ spec: { replicas: 5 } });
  for (const name of ['m1', 'm2', 'm3']) find(snapshot, 'Node', name).status.nodeInfo = { kubeletVersion: 'v1.34.1' };
  expect(stepOf(snapshot)).toBe('createMachine');
});

it('holds a deleted joiner for as long as its own timeouts let it go on', () => {
  const revoked = { [Annotation.tokenRevoked]: JSON.stringify({ at: ago(15 * MINUTE) }) };
  const machines = [{}, { ...booting, ...drained, age: DAY, deletedFor: 18 * MINUTE, annotations: revoked }];
  const under = (timeouts) =>
    stepOf(site({ machines, spec: { replicas: 1 }, config: { joinConfiguration: { timeouts } } }));
  expect([{}, { etcdAPICallSeconds: 300 }, { kubernetesAPICallSeconds: 300 }].map(under)).toEqual([
    'releaseMachine m2',
    'wait JoinInFlight',
    'wait JoinInFlight',
  ]);
});

it('says when a health check has failed a dead voter without asking for its repair', () => {
  const snapshot = site({ healthCheck: true, machines: [{}, {}, dead] });
  find(snapshot, 'Machine', 'm3').status.conditions.push(...conditions({ HealthCheckSucceeded: 'False' }));
  expect(planOf(snapshot).next.reason).toContain('remediation.triggerIf');
});
