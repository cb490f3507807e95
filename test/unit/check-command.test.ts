// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are clusterctl's variables
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { parseDocuments } from '../../src/cli/documents.js';
import { plane, quorate } from '../support/check.js';

const run = (input, flags = [], env = {}) => quorate(['check', '-', ...flags], { input, env });
const doubling = (seed) =>
  [`a0: &a0 ${seed}`, ...Array.from({ length: 45 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]`)].join('\n');

describe('quorate check', () => {
  it('accepts the example', () => {
    const { status, stdout, stderr } = quorate(['check', 'examples/cluster.yaml']);
    expect([status, stderr]).toEqual([0, '']);
    expect(stdout).toBe('examples/cluster.yaml: KubeadmControlPlane demo-control-plane: Quorate can manage it\n');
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
});

it('takes a lone carriage return for a line break', () => {
  expect(parseDocuments('# note\ra: 1\r---\rb: 2')).toEqual([{ a: 1 }, { b: 2 }]);
});

describe('the limits on input', () => {
  it.each([[['check', '-']], [['plan', '--snapshot', '-']]])('hold for %j', (args) => {
    const { status, stderr } = quorate(args, { input: doubling('[x]') });
    expect([status, stderr]).toEqual([2, expect.stringContaining('more aliases than the limit of 100')]);
  });

  it.each([
    ['size', '#'.repeat(4 * 2 ** 20 + 1), 'limit of 4 MiB'],
    ['nesting', '['.repeat(2 ** 21), 'limit of 64 levels'],
    ['an alias of itself', 'a: &a [*a, *a]', 'limit of 64 levels'],
    ['aliases of nothing', doubling('[]'), 'limit of 1000000 values'],
    ['documents', 'a\n---\n'.repeat(20_000), 'limit of 10000 documents'],
    ['a repeated key', 'a: 1\nb: 2\na: 3', 'used twice at line 3'],
  ])('stop %s', (_, text, words) => {
    expect(() => parseDocuments(text)).toThrow(words);
  });

  it('let through what is just within them', () => {
    expect(parseDocuments(`${'['.repeat(64)}a${']'.repeat(64)}`)).toHaveLength(1);
    expect(parseDocuments(`- &a {b: 1}\n${'- <<: *a\n'.repeat(100)}`)).toEqual([Array(101).fill({ b: 1 })]);
  });
});
