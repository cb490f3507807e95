import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { planeIn } from '../../src/control-plane/forecast/proposal.js';
import { shareable } from '../../src/control-plane/observe/export.js';
import { redact } from '../../src/control-plane/observe/redact.js';
import { quorate } from '../support/check.js';
import { manifest, template } from '../support/proposed.js';
import { set, site } from '../support/snapshot.js';

describe('quorate plan --snapshot -f', () => {
  const folder = mkdtempSync(join(tmpdir(), 'quorate-forecast-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  const file = join(folder, 'site.json');
  writeFileSync(
    file,
    JSON.stringify(redact(site({ machines: [{ domain: 'a' }], domains: ['a'], spec: { replicas: 1 } }))),
  );
  const run = (input, flags = [], env = {}) =>
    quorate(['plan', '--snapshot', file, '-f', '-', ...flags], {
      input: typeof input === 'string' ? input : stringify(set(input, 'spec.replicas', input.spec.replicas - 2)),
      env,
    });

  it('prints the changes and the steps of a List with variables', () => {
    const items = [template('small'), manifest({ 'spec.replicas': 1, 'spec.version': '$'.concat('{VERSION}') })];
    const { status, stdout } = run(stringify({ apiVersion: 'v1', kind: 'List', items }), [], { VERSION: 'v1.34.3' });
    expect(status).toBe(0);
    expect(stdout).toMatchInlineSnapshot(`
      "KubeadmControlPlane default/cp
      Changes: spec.version: v1.33.4 -> v1.34.3
      Note: Variables in standard input were filled in; pass --no-variables if the file is not a template.

      STEP   ETCD CAN LOSE      ACTION
      now    0 (1 of 1 alive)
      1      0 (2 of 2 alive)   Create a v1.34.3 Machine (new#1) in a: 1 of 1 are outdated.
      2      0 (2 of 2 alive)   Delete m1: it is outdated in spec.version.
      3      0 (1 of 1 alive)   Remove etcd member m1 (1 of 1 voters alive afterwards).
      4      0 (1 of 1 alive)   Release m1: it has no etcd member.

      Housekeeping: Bring labels, owners and timeouts up to date on m1
      Housekeeping: Write the configuration for v1.34.3 to kubeadm-config
      Housekeeping: Move etcd's leadership from m1 to new#1
      Ends settled: The control plane matches its spec.
      "
    `);
  });

  it.each([
    [0, {}],
    [3, { 'spec.replicas': 5 }],
    [4, { 'spec.version': 'v1.35.0' }],
  ])('exits with %i under --detailed-exitcode for %j', (code, fields) => {
    const { status, stdout } = run(manifest(fields), ['--detailed-exitcode', '-o', 'json']);
    expect([status, JSON.parse(stdout).changes.map(({ field }) => field)]).toEqual([code, Object.keys(fields)]);
  });

  it.each([
    ['another control plane', manifest({ 'metadata.name': 'other' }), 'found no KubeadmControlPlane default/cp, only'],
    ['another namespace', manifest({ 'metadata.namespace': 'far' }), 'only KubeadmControlPlane far/cp'],
    ['a misspelt field', manifest({ 'spec.verison': 'v1.34.3' }), 'KubeadmControlPlane cp: spec.verison'],
    ['broken YAML', 'a: [', 'standard input: '],
  ])('exits with 2 for %s', (_, input, message) => {
    const { status, stderr } = run(input);
    expect([status, stderr]).toEqual([2, expect.stringContaining(message)]);
  });

  it('tells which fields of a keyed snapshot were not comparable', () => {
    const clusterConfiguration = {
      apiServer: {
        extraArgs: [
          { name: 'audit-log-maxage', value: '30' },
          { name: 'v', value: '2' },
        ],
      },
    };
    const plain = site({ config: { preKubeadmCommands: ['login hunter2'], clusterConfiguration } });
    const { apiVersion, kind, metadata, spec } = planeIn(plain);
    const own = { apiVersion, kind, metadata: { name: metadata.name, labels: metadata.labels }, spec };
    const [keyed, proposed] = [join(folder, 'keyed.json'), join(folder, 'own.json')];
    writeFileSync(proposed, JSON.stringify(own));
    writeFileSync(keyed, JSON.stringify(shareable(plain)));
    const { status, stdout } = quorate(['plan', '--snapshot', keyed, '-f', proposed, '--detailed-exitcode']);
    expect(stdout).toContain('Not comparable: spec.kubeadmConfigSpec.preKubeadmCommands[0]\n');
    expect(stdout).not.toMatch(/^Changes|^No field changes/m);
    expect(status).toBe(0);
  });
});
