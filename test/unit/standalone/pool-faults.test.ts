import { describe, expect, test } from 'vitest';
import { Secrets } from '../../../src/api/core.js';
import { KubeadmConfigs } from '../../../src/api/kubeadm-config.js';
import { LocalMachines } from '../../../src/api/local.js';
import { Annotation, CLUSTER_SECRET_TYPE, Finalizer, Label } from '../../../src/api/names.js';
import { asController } from '../../../src/api/objects.js';
import { secretData } from '../../../src/clients/kube/secret-data.js';
import { timestamp } from '../../../src/objects/conditions.js';
import { DEFAULT_GRACE } from '../../../src/objects/last-known.js';
import { isPublished, planBootstrap } from '../../../src/standalone/bootstrap/plan.js';
import { planMachine } from '../../../src/standalone/machine/plan.js';
import { movesOf, now, saidOf, viewOf } from '../../support/pool.js';
import { machineOf, objectOf, runningCluster } from '../../support/standalone.js';

describe('a Machine whose Node is ready before its status says so', () => {
  test('is known by its host’s provider ID, and outlasts one that is still booting', () => {
    const view = viewOf('n1 n2 n3:booting', { spec: { replicas: 2 } });
    const [, joined] = view.machines;
    const host = objectOf(LocalMachines, 'n2', { spec: { providerID: joined.spec.providerID } });
    joined.spec.providerID = undefined;
    joined.status = undefined;
    expect(movesOf({ ...view, parts: [{ resource: LocalMachines, objects: [host] }] })).toBe('-n3');
  });

  test('counts towards the floor of a rollout, even when it has been chosen to leave', () => {
    const rollout = { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } };
    const view = viewOf('o1:chosen o2:down o3', { spec: { rollout } });
    view.machines[0].status.conditions = [];
    expect(movesOf(view)).toBe('-o2');
  });
});

test.each([
  ['KubeadmVersionSkew', { plane: { wanted: 'v1.35.0' } }],
  ['KubernetesVersionSkew', { plane: { wanted: 'v1.33.0' } }],
  ['TemplateMissing', { templates: { host: { absence: 'The template does not exist.' } } }],
])('a pool that meets %s in a template that only a pause keeps it to says so', (reason, given) => {
  const view = viewOf('o1', { ...given, spec: { paused: true } });
  expect(saidOf(view, 'Blocked')).toMatchObject({ reason, message: expect.not.stringContaining('spec.paused') });
  const held = { ...view, sets: view.sets.slice(1) };
  expect(saidOf(held, 'Blocked')).toMatchObject({ reason, message: expect.stringContaining('spec.paused to false') });
});

describe('after a restore that drops owners', () => {
  const labels = { [Label.clusterName]: 'edge' };
  const config = objectOf(KubeadmConfigs, 'one', {
    metadata: { uid: 'config', labels, annotations: { [Annotation.joinToken]: 'issued' } },
    spec: { joinConfiguration: { discovery: { bootstrapToken: { token: 'abcdef.0123456789abcdef' } } } },
  });
  const booting = (machineLabels, view) =>
    planBootstrap({
      now,
      tokenTtlMs: 900_000,
      config,
      cluster: runningCluster(),
      machine: machineOf('one', {
        metadata: { labels: machineLabels },
        spec: { bootstrap: { dataSecretName: 'one' } },
      }),
      ...view,
    });
  const secretOf = (texts, fields = {}) =>
    objectOf(Secrets, 'one', { metadata: { labels }, type: CLUSTER_SECRET_TYPE, data: secretData(texts), ...fields });

  test('a config owns its boot data again, so that it goes with the Machine', () => {
    const { step } = booting({}, { data: secretOf({ value: '', format: 'cloud-config' }) });
    expect(step.effects[0].patch.metadata.ownerReferences).toEqual([asController(config)]);
  });

  test.each([
    ['a kubeconfig', secretOf({ value: '' })],
    ['a plain Secret', secretOf({ value: '', format: 'cloud-config' }, { type: 'Opaque' })],
    ['boot data of no cluster', secretOf({ value: '', format: 'cloud-config' }, { metadata: {} })],
  ])('a config does not take %s that has its name', (_, data) => {
    expect(booting({}, { data }).step).toBeUndefined();
  });

  test('boot data that holds the config’s token is published, though the Machine has not taken it yet', () => {
    const published = (value) =>
      isPublished({ config, machine: machineOf('one'), data: secretOf({ value, format: 'cloud-config' }) });
    expect(published('token: abcdef.0123456789abcdef')).toBe(true);
    expect(published('token: before.0123456789abcdef')).toBe(false);
  });

  test('a Machine that is deleted at once still owns its config first', () => {
    const machine = machineOf('one', {
      metadata: { uid: 'machine', deletionTimestamp: timestamp(now), finalizers: [Finalizer.machine] },
      spec: { bootstrap: { dataSecretName: 'one' } },
    });
    const { step } = planMachine({
      now,
      grace: DEFAULT_GRACE,
      machine,
      cluster: runningCluster(),
      config: { title: 'KubeadmConfig one', resource: KubeadmConfigs, object: config },
      host: { title: 'LocalMachine one', absence: 'It has gone.' },
    });
    expect(step.effects[0].patch.metadata.ownerReferences).toEqual([asController(machine)]);
  });

  test('a token that has gone stays gone while the Machine waits for its set to adopt it', () => {
    const token = { known: true, value: undefined };
    const { step, desiredConditions } = booting({ [Label.setName]: 'web' }, { token });
    expect(step).toBeUndefined();
    expect(desiredConditions).toContainEqual(expect.objectContaining({ type: 'Ready', reason: 'TokenGone' }));
    expect(booting({}, { token }).step.name).toBe('IssueToken');
  });
});

test.each([
  [{ format: 'ignition' }, {}, 'spec.template.spec.format ignition is not supported'],
  [{ joinConfiguration: { controlPlane: {} } }, {}, 'spec.template.spec.joinConfiguration.controlPlane is set'],
  [{}, { version: undefined }, 'spec.template.spec.version must be v1.31.0 or later'],
])('a pool makes and gives up no Machine while a new one would get no boot data: %j %j', (spec, template, refusal) => {
  const rollout = { strategy: { rollingUpdate: { maxUnavailable: 1 } } };
  expect(movesOf(viewOf('o1 o2 o3', { spec: { rollout } }))).not.toBe('');
  const view = viewOf('o1 o2 o3', { spec: { rollout }, template });
  view.templates.config.object.spec = { template: { spec } };
  expect(movesOf(view)).toBe('');
  expect(saidOf(view, 'Blocked')).toMatchObject({ reason: 'InvalidSpec', message: expect.stringContaining(refusal) });
});
