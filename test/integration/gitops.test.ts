import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { KubeObject } from '../../src/api/meta.js';
import { Annotation, HANDED_OVER } from '../../src/api/names.js';
import { clusterScoped, groupOf } from '../../src/api/resource.js';
import { settlingOf } from '../../src/cli/settling.js';
import { isSettled } from '../../src/demo/progress.js';
import { luaTools } from '../../src/local/tools.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { verdict, withVerdicts } from '../../src/plan/conditions.js';
import { OWN_CONDITIONS } from '../../src/plan/handover.js';
import { poolCourse } from '../../src/standalone/pool/course.js';
import { summaryOf } from '../../src/view/summary.js';
import { now, viewOf } from '../support/pool.js';
import { rke2Site } from '../support/rke2/snapshot.js';
import { ago, booting, dead, find, site, times } from '../support/snapshot.js';
import { scratchDir, startTestApiServer, type TestApiServer } from '../support/stack.js';
import { until } from '../support/workload.js';
import { writtenStatus } from '../support/written-status.js';

// Neither Argo CD nor Flux runs here. Lua 5.1 and an API server's CEL evaluate their rules, on the planners' statuses.

const GITOPS = join(PACKAGE_ROOT, 'deploy', 'gitops');
const AS_FLUX_SAYS = { Healthy: 'Current', Degraded: 'Failed', Progressing: 'InProgress', Suspended: 'InProgress' };

const saying = (object, ...verdicts) => ({
  ...object,
  status: { ...object.status, conditions: withVerdicts(object, verdicts, now) },
});
const edited = (object) => ({
  ...object,
  metadata: { ...object.metadata, generation: object.metadata.generation + 1 },
});
const withoutTemporal = (object) => saying(object, verdict('TemporalUnavailable', true, 'TemporalUnavailable'));

/** Handed over, and so with upstream's `Paused`. */
function plane(snapshot, { paused = false } = {}) {
  const object = find(snapshot, 'KubeadmControlPlane') ?? find(snapshot, 'RKE2ControlPlane');
  object.metadata.annotations[Annotation.paused] = HANDED_OVER;
  object.status = saying(object, verdict('Paused', true, 'Paused')).status;
  find(snapshot, 'Cluster').spec.paused = paused;
  return { ...object, status: writtenStatus(snapshot) };
}

function held(snapshot) {
  find(snapshot, 'KubeadmControlPlane').metadata.annotations[Annotation.hold] = 'audit';
  return snapshot;
}

function pool(workers, options = {}) {
  const view = viewOf(workers, options);
  view.pool.metadata.generation = 1;
  const { status, verdicts } = poolCourse(view);
  return saying({ ...view.pool, status }, ...verdicts);
}

/** As it stands in the first seconds of an outage, when no other condition has moved. */
function justCutOff(make) {
  const snapshot = { ...make(), workload: { error: 'refused', unreachableSince: ago(5) } };
  const settled = plane(make());
  find(snapshot, settled.kind).status = settled.status;
  return plane(snapshot);
}

/** With none of Quorate's conditions. */
function upstreams({ status, ...object }, { handedOver = false } = {}) {
  const conditions = status.conditions.filter(({ type }) => ![...OWN_CONDITIONS, 'Paused'].includes(type));
  const metadata = handedOver ? object.metadata : { ...object.metadata, annotations: {} };
  return { ...object, metadata, status: { ...status, conditions } };
}

const caughtUp = (object) => ({
  ...object,
  status: { ...object.status, observedGeneration: object.metadata.generation },
});

const planes = (make) => [
  ['just cut off', justCutOff(make), 'Progressing'],
  ['settled at an older generation', caughtUp(edited(plane(make()))), 'Progressing'],
  ['without one of its members', plane(make({ machines: [{}, {}, { member: false }] })), 'Progressing'],
  ['full', plane(make({ machines: [{}, {}, { member: { alarms: ['NOSPACE'] } }] })), 'Degraded'],
  ['settled under upstream', upstreams(plane(make())), 'Healthy'],
  ['unready under upstream', upstreams(plane(make({ machines: [{}, {}, dead] }))), 'Progressing'],
  ['handed over, and not looked at', upstreams(plane(make()), { handedOver: true }), 'Progressing'],
  ['settled', plane(make()), 'Healthy'],
  ['just edited', edited(plane(make())), 'Progressing'],
  ['short of a Machine', plane(make({ machines: times(2) })), 'Progressing'],
  ['waiting for its last Machine', plane(make({ machines: [{}, {}, booting] })), 'Progressing'],
  ['running without a scheduler', plane(make({ machines: [{}, {}, { failing: 'kube-scheduler' }] })), 'Progressing'],
  ['blocked', plane(make({ machines: [{}, {}, dead] })), 'Degraded'],
  ['blocked, and edited since', edited(plane(make({ machines: [{}, {}, dead] }))), 'Progressing'],
  ['paused with its Cluster', plane(make(), { paused: true }), 'Suspended'],
  ['without Temporal', withoutTemporal(plane(make())), 'Degraded'],
];
const CASES = [
  ...planes(site),
  ...planes(rke2Site),
  ['due for an upgrade', plane(site({ spec: { version: 'v1.34.3' } })), 'Progressing'],
  ['due for an upgrade', plane(rke2Site({ spec: { version: 'v1.34.3+rke2r1' } })), 'Progressing'],
  ['held in an upgrade', plane(held(site({ spec: { version: 'v1.34.3' } }))), 'Suspended'],
  ['settled', pool('n1 n2 n3'), 'Healthy'],
  ['scaled to zero', pool('', { spec: { replicas: 0 } }), 'Healthy'],
  ['just edited', edited(pool('n1 n2 n3')), 'Progressing'],
  ['rolling out', pool('o1 o2 n1'), 'Progressing'],
  ['held in a rollout', pool('o1 o2 n1', { spec: { paused: true } }), 'Suspended'],
  ['paused', pool('n1 n2 n3', { annotations: { [Annotation.paused]: '' } }), 'Suspended'],
  ['blocked', pool('n1', { plane: { wanted: 'v1.33.4' } }), 'Degraded'],
  ['failing a step', saying(pool('n1'), verdict('StepFailed', true, 'StepFailed')), 'Degraded'],
].map(([name, object, health]) => ({ name, kind: object.kind, object: JSON.parse(JSON.stringify(object)), health }));

const dir = scratchDir();
let server: TestApiServer;
beforeAll(async () => {
  server = await startTestApiServer();
});
afterAll(async () => {
  await server?.stop();
  await rm(dir, { recursive: true });
});

test.each(CASES)('status, wait and the demo agree on a $kind that is $name', ({ object, health }) => {
  const settled = [
    summaryOf(object, []).state === 'Settled',
    settlingOf(object, 0).outcome === 'settled',
    isSettled(object),
  ];
  expect(settled).toEqual(Array(3).fill(health === 'Healthy'));
});

describe('Argo CD', () => {
  let lua: string;
  let settings: Record<string, string>;
  beforeAll(async () => {
    lua = join(await luaTools(), 'lua');
    const overlay = join(dir, 'argocd');
    const components = [relative(overlay, join(GITOPS, 'argocd'))];
    await mkdir(overlay);
    await writeFile(join(overlay, 'cm.yaml'), 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-cm}\n');
    await writeFile(join(overlay, 'kustomization.yaml'), JSON.stringify({ resources: ['cm.yaml'], components }));
    const { metadata, data } = parse(await server.kubectl(['kustomize', overlay]));
    expect(metadata.name).toBe('argocd-cm');
    settings = data;
  });

  function literal(value): string {
    if (typeof value !== 'object') return JSON.stringify(value);
    if (Array.isArray(value)) return `{${value.map(literal)}}`;
    return `{${Object.entries(value).map(([key, one]) => `[${literal(key)}]=${literal(one)}`)}}`;
  }

  /** With none of Lua's libraries, which Argo CD leaves closed. */
  async function healthOf(object) {
    const script = settings[`resource.customizations.health.${groupOf(object)}_${object.kind}`];
    const input = `local rule = setfenv(assert(loadstring([==[${script}]==])), {ipairs = ipairs, obj = ${literal(object)}})
      local health = rule() print(health.status .. " " .. health.message)`;
    return (await execa(lua, ['-'], { input })).stdout;
  }

  test.each(CASES)('takes a $kind that is $name for $health', async ({ object, health }) => {
    expect(await healthOf(object)).toMatch(new RegExp(`^${health} \\S`));
  });

  test('says why it is degraded, and waits for an object with no status', async () => {
    const { status: _, ...bare } = CASES[0].object;
    expect(await healthOf(bare)).toMatch(/^Progressing /);
    expect(await healthOf(CASES.find(({ name }) => name === 'blocked').object)).toMatch(/^Degraded DeadVoter: .*m3/);
  });
});

describe('Flux', () => {
  const Samples = clusterScoped('test.quorate.dev/v1', 'Sample', KubeObject);

  /** The policy refuses every Sample, with the verdict on the object inside it. */
  function verdictOn(object) {
    const sample = { apiVersion: Samples.apiVersion, kind: Samples.kind, metadata: { generateName: 'a' }, of: object };
    return server.client.create(Samples, sample).then(
      () => 'admitted',
      ({ message }) => message.split('denied request: ').at(-1),
    );
  }

  beforeAll(async () => {
    const { healthCheckExprs } = parse(await readFile(join(GITOPS, 'flux', 'health-checks.yaml'), 'utf8')).spec;
    const metadata = { name: 'samples.test.quorate.dev' };
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    const validations = healthCheckExprs.map(({ apiVersion, kind, inProgress, failed, current }) => {
      // Flux's order, with an object's top-level fields as variables.
      const inOrder = `(${inProgress}) ? 'InProgress' : (${failed}) ? 'Failed' : (${current}) ? 'Current' : 'InProgress'`;
      return {
        expression: `object.of.apiVersion != '${apiVersion}' || object.of.kind != '${kind}'`,
        message: 'the expression could not be evaluated',
        messageExpression: ['metadata', 'spec', 'status'].reduce(
          (inner, field) => `[object.of.${field}].map(${field}, ${inner})[0]`,
          inOrder,
        ),
      };
    });
    const resourceRules = [{ apiGroups: [groupOf(Samples)], apiVersions: ['v1'], resources: ['*'], operations: ['*'] }];
    const admission = { apiVersion: 'admissionregistration.k8s.io/v1', metadata };
    const items = [
      {
        apiVersion: 'apiextensions.k8s.io/v1',
        kind: 'CustomResourceDefinition',
        metadata,
        spec: {
          group: groupOf(Samples),
          scope: 'Cluster',
          names: { kind: Samples.kind, plural: Samples.plural },
          versions: [{ name: 'v1', served: true, storage: true, schema }],
        },
      },
      { ...admission, kind: 'ValidatingAdmissionPolicy', spec: { matchConstraints: { resourceRules }, validations } },
      {
        ...admission,
        kind: 'ValidatingAdmissionPolicyBinding',
        spec: { policyName: metadata.name, validationActions: ['Deny'] },
      },
    ];
    await server.kubectl(['create', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
    await until(async () => expect(await verdictOn(CASES[0].object)).toMatch(/^(Current|Failed|InProgress|the expr)/));
  });

  test.each(CASES)('agrees on a $kind that is $name', async ({ object, health }) => {
    expect(await verdictOn(object)).toBe(AS_FLUX_SAYS[health]);
  });
});
