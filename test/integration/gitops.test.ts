import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { KubeObject } from '../../src/api/meta.js';
import { clusterScoped, groupOf } from '../../src/api/resource.js';
import { isSettled } from '../../src/cli/demo/progress.js';
import { settlingOf } from '../../src/cli/settling.js';
import { summaryOf } from '../../src/control-plane/explain/summary.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { CASES, inV1beta1 } from '../support/health-cases.js';
import { scratchDir, startTestApiServer, type TestApiServer } from '../support/stack.js';
import { luaTools } from '../support/tools.js';
import { until } from '../support/workload.js';

// Neither Argo CD nor Flux runs here. Lua 5.1 and an API server's CEL evaluate their rules, on the planners' statuses.

const GITOPS = join(PACKAGE_ROOT, 'deploy', 'gitops');
const AS_FLUX_SAYS = { Healthy: 'Current', Degraded: 'Failed', Progressing: 'InProgress', Suspended: 'InProgress' };

const SERVED = CASES.flatMap((one) => [
  { ...one, version: 'v1beta2' },
  { ...one, version: 'v1beta1', object: inV1beta1(one.object) },
]);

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

  test.each(SERVED)('takes a $version $kind that is $name for $health', async ({ object, health }) => {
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
      // Flux's order and its match by group and kind, with an object's top-level fields as variables.
      const inOrder = `(${inProgress}) ? 'InProgress' : (${failed}) ? 'Failed' : (${current}) ? 'Current' : 'InProgress'`;
      return {
        expression: `!object.of.apiVersion.startsWith('${groupOf({ apiVersion })}/') || object.of.kind != '${kind}'`,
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

  test.each(SERVED)('agrees on a $version $kind that is $name', async ({ object, health }) => {
    expect(await verdictOn(object)).toBe(AS_FLUX_SAYS[health]);
  });
});
