// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are clusterctl's variables
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { plane, quorate, root } from '../support/check.js';
import { UPSTREAM as upstream } from '../support/crd-values.js';

const run = (input, flags = [], env = {}) => quorate(['check', '-', ...flags], { input, env });

describe('quorate check', () => {
  it('accepts the example', () => {
    const { status, stdout, stderr } = quorate(['check', 'examples/cluster.yaml']);
    expect([status, stderr]).toEqual([0, '']);
    expect(stdout).toBe('examples/cluster.yaml: KubeadmControlPlane demo-control-plane: Quorate can manage it\n');
  });

  it('accepts files with only policies, and refuses a wrong time zone', () => {
    const { status, stdout, stderr } = quorate([
      'check',
      'examples/rollout-policy.yaml',
      'examples/backup-policy.yaml',
    ]);
    expect([status, stderr, stdout.match(/: valid$/gm).length]).toEqual([0, '', 2]);
    const policy = readFileSync(join(root, 'examples/rollout-policy.yaml'), 'utf8');
    expect(run(policy.replace('Berlin', 'Berln'))).toMatchObject({
      status: 2,
      stdout: 'standard input: RolloutPolicy fleet: not valid\n',
      stderr: expect.stringContaining('standard input: RolloutPolicy fleet: spec.windows[0].timeZone: '),
    });
  });

  it('names file, object and field inside a JSON List, and goes on past a missing file', () => {
    const items = [{ apiVersion: 'v1', kind: 'Secret' }, plane({ 'spec.replicas': 4, 'metadata.namespace': 'edge' })];
    const { status, stderr } = run(JSON.stringify({ apiVersion: 'v1', kind: 'List', items }), ['absent.yaml']);
    expect(status).toBe(2);
    expect(stderr).toContain('error: absent.yaml: no such file');
    expect(stderr).toContain('error: standard input: KubeadmControlPlane edge/cp: spec.replicas: is 4');
  });

  it('exits 0 on a warning, with a variable from the environment and a YAML 1.1 boolean', () => {
    const files = [{ path: '/a', append: 'yes' }];
    const text = stringify(plane({ 'spec.version': '${V}', 'spec.kubeadmConfigSpec.files': files }));
    const { status, stdout } = run(text, ['-o', 'json'], { V: 'v1.35.1' });
    expect([status, JSON.parse(stdout)]).toMatchObject([
      0,
      { ok: true, controlPlanes: [{ manageable: true }], findings: [{ severity: 'warning', field: 'spec.version' }] },
    ]);
  });

  it('names every unset variable, unless told that there are none', () => {
    const text = stringify(plane({ 'spec.kubeadmConfigSpec.bootCommands': ['echo ${B}', 'echo ${A}'] }));
    const { status, stdout } = run(text, ['-o', 'json']);
    expect([status, JSON.parse(stdout).unsetVariables]).toEqual([2, ['A', 'B']]);
    expect(run(text, ['--no-variables']).status).toBe(0);
  });

  it.each([
    ['no control plane', 'apiVersion: v1\nkind: Secret\n---\n', 'found no control plane'],
    ['a document without a kind', stringify(plane({ kind: undefined })), 'document 1: kind: is missing'],
    ['broken YAML', 'a: 1\npassword: "hunter2\n', 'at line 3'],
  ])('fails on %s, and quotes no value', (_, text, words) => {
    const { status, stderr } = run(text);
    expect([status, stderr]).toEqual([2, expect.stringContaining(words)]);
    expect(stderr).not.toContain('hunter2');
  });

  it('names a key used twice in a List, whose verdict it decides', () => {
    const items = [plane({ 'metadata.name': 'one' }), plane({ 'metadata.name': 'two', 'spec.TWICE': 3 })];
    const list = { apiVersion: 'v1', kind: 'List', items };
    for (const text of [JSON.stringify(list, null, 1), stringify(list)]) {
      const { status, stdout, stderr } = run(text.replace('TWICE', 'replicas'));
      expect([status, stderr]).toEqual([
        2,
        expect.stringContaining('KubeadmControlPlane two: spec.replicas: is used twice'),
      ]);
      expect(stdout).toMatch(/one: Quorate can manage it\n.*two: Quorate cannot/);
    }
  });

  it('exits 2 on a file that kustomize has to render', () => {
    const dir = mkdtempSync(join(tmpdir(), 'quorate-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    const file = join(dir, 'kustomization.yaml');
    writeFileSync(file, 'apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: [a.yaml]\n');
    expect(quorate(['check', file]).status).toBe(2);
  });
});

describe.skipIf(!existsSync(upstream))("other projects' manifests", () => {
  it('are read once the variables that the first run names are set', () => {
    const files = readdirSync(join(upstream, 'manifests')).map((name) => join(upstream, 'manifests', name));
    const run = (env) => JSON.parse(quorate(['check', '-o', 'json', ...files], { env }).stdout);
    const { unsetVariables } = run({});
    expect(unsetVariables).toEqual(expect.arrayContaining(['CLUSTER_NAME', 'AWS_REGION', 'IMAGE_URL']));
    expect(unsetVariables.join()).not.toMatch(/COREOS|POD_CIDR/);

    const valueFor = (name) => (name.endsWith('_COUNT') ? '3' : name.endsWith('_EXTRA_CONFIG') ? '' : 'site');
    const env = Object.fromEntries(unsetVariables.map((name) => [name, valueFor(name)]));
    const { controlPlanes, findings } = run({ ...env, KUBERNETES_VERSION: 'v1.34.3' });
    expect(controlPlanes.map(({ file }) => file)).toEqual(files);
    for (const { file, manageable } of controlPlanes) {
      const faults = findings.filter((finding) => finding.file === file && finding.field !== 'spec.version');
      expect([manageable, faults.map(({ field }) => field)], file).toEqual([true, []]);
    }
  });
});
