import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { check } from '../../src/control-plane/check/check.js';
import { objectsIn } from '../../src/control-plane/check/objects.js';
import { set } from './snapshot.js';

export const root = join(import.meta.dirname, '../..');

export function quorate(args, { input = '', env = {} } = {}) {
  return spawnSync(process.execPath, [join(root, 'bin/quorate.js'), ...args], {
    cwd: root,
    encoding: 'utf8',
    input,
    env,
  });
}

/** An object with some dotted paths set. */
export function manifest(apiVersion, kind, name, fields) {
  const object = { apiVersion, kind, metadata: { name } };
  for (const [path, value] of Object.entries(fields)) set(object, path, structuredClone(value));
  return JSON.parse(JSON.stringify(object));
}

const GROUP = 'controlplane.cluster.x-k8s.io';
const HOSTS = { kind: 'HostTemplate', name: 'small' };
const REFERENCES = {
  v1beta1: { 'spec.machineTemplate.infrastructureRef': { apiVersion: 'hosts.example/v1', ...HOSTS } },
  v1beta2: { 'spec.machineTemplate.spec.infrastructureRef': { apiGroup: 'hosts.example', ...HOSTS } },
};

export const plane = (fields = {}, version = 'v1beta2') =>
  manifest(`${GROUP}/${version}`, 'KubeadmControlPlane', 'cp', {
    spec: { version: 'v1.34.3', replicas: 3 },
    ...REFERENCES[version],
    ...fields,
  });

export const template = (spec = {}, version = 'v1beta2') =>
  manifest(`${GROUP}/${version}`, 'KubeadmControlPlaneTemplate', 'shape', { 'spec.template.spec': spec });

export const findingsOf = (...objects) => check(objectsIn('a.yaml', objects).manifests).findings;
