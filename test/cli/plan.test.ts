import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { dead, find, marked, set, site } from '../support/snapshot.js';

const root = join(import.meta.dirname, '../..');
const cli = join(root, JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')).bin.quorate);
const folder = mkdtempSync(join(tmpdir(), 'quorate-plan-'));
afterAll(() => rmSync(folder, { recursive: true }));

function run(content, file = 'site.yaml', args = ['-o', 'json']) {
  writeFileSync(join(folder, 'site.yaml'), typeof content === 'string' ? content : JSON.stringify(content));
  return spawnSync(process.execPath, [cli, 'plan', '--snapshot', file, ...args], {
    cwd: folder,
    encoding: 'utf8',
  });
}

function edited(kind, path, value) {
  const snapshot = site();
  set(find(snapshot, kind), path, value);
  return snapshot;
}

describe('quorate plan --snapshot', () => {
  it('reads YAML as Windows saves it, and prints no secret', () => {
    const snapshot = site({
      machines: [{}, {}, { ...dead, ...marked }],
      spec: { 'kubeadmConfigSpec.bootCommands': ['hunter2'] },
    });
    const { status, stdout } = run(`\uFEFF${stringify(snapshot).replaceAll('\n', '\r\n')}`);
    expect([status, JSON.parse(stdout).next]).toMatchObject([0, { action: 'deleteMachine', machine: 'm3' }]);
    expect(stdout).not.toContain('hunter2');
  });

  it.each([[[]], [['cp']]])('names what a rollout would drop from kubeadm-config, but no value (%j)', (name) => {
    const extraArgs = [{ name: 'encryption-provider-config', value: '/etc/hunter2' }];
    const stored = { kubernetesVersion: 'v1.33.4', apiServer: { certSANs: ['hunter2.example'], extraArgs } };
    const snapshot = edited('ConfigMap', 'data.ClusterConfiguration', stringify(stored));
    const fields = ['apiServer.certSANs', 'apiServer.extraArgs.encryption-provider-config'];
    const [json, text] = [['-o', 'json'], []].map((output) => run(snapshot, 'site.yaml', [...name, ...output]));
    expect([json.status, JSON.parse(json.stdout).droppedByRollout]).toEqual([0, fields]);
    expect(text.stdout).toContain(`kubeadm-config: ${fields.join(', ')}. Move`);
    expect(json.stdout + text.stdout).not.toContain('hunter2');
    expect(run(site(), 'site.yaml', name).stdout).not.toContain('Warning');
  });

  it('exits 0 when it is blocked', () => {
    const { status, stdout } = run(site({ spec: { replicas: 2 } }));
    expect([status, JSON.parse(stdout).next.action]).toEqual([0, 'blocked']);
  });

  it.each([
    ['a missing file', '', 'no such file', 'absent.yaml'],
    ['an empty file', '', 'found 0 documents'],
    ['a file that was cut short', JSON.stringify(site()).slice(0, 500), 'line 1'],
    ['a manifest', find(site(), 'Cluster'), 'but kind Cluster'],
    ['no control plane', { ...site(), management: [] }, 'management: expected one'],
    ['a bad time', { ...site(), takenAt: 'noon' }, 'takenAt'],
    [
      'a count in words',
      edited('KubeadmControlPlane', 'spec.replicas', 'three'),
      'KubeadmControlPlane cp: spec.replicas',
    ],
    ['an old API version', edited('Machine', 'apiVersion', 'cluster.x-k8s.io/v1beta1'), 'Machine m1: apiVersion'],
    ['a missing field', edited('Machine', 'spec.bootstrap', undefined), 'Machine m1: spec.bootstrap'],
    ['a Node listed twice', edited('Node', 'metadata.name', 'm2'), 'Node m2 is listed twice'],
    [
      'a member ID as a number',
      set(site(), 'workload.etcd.members.1.id', 2),
      'members[1].id: expected a decimal member ID',
    ],
    [
      'a member ID in hex',
      set(site(), 'workload.etcd.members.1.id', '8e9e'),
      'members[1].id: expected a decimal member ID',
    ],
    ['a workload that failed and was read', set(site(), 'workload.error', 'timeout'), 'workload: expected either'],
    [
      'an etcd that failed and was read',
      set(site(), 'workload.etcd.error', 'timeout'),
      'workload.etcd: expected either',
    ],
  ])('refuses %s in one line', (_, content, words, file = 'site.yaml') => {
    const { status, stdout, stderr } = run(content, file);
    expect([status, stdout]).toEqual([2, '']);
    expect(stderr).toMatch(new RegExp(`^quorate: ${file}: .*\n$`));
    expect(stderr).toContain(words);
  });
});
