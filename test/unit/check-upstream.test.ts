import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { distroFor } from '../../src/check/control-plane.js';
import { findingsOf, plane, quorate, root, template } from '../support/check.js';

const upstream = join(process.env.QUORATE_SHARED ?? join(root, '../shared'), 'upstream');

function specSchema(plural, version) {
  const file = join(upstream, `crds/cluster-api/controlplane.cluster.x-k8s.io_${plural}.yaml`);
  const { versions } = parse(readFileSync(file, 'utf8')).spec;
  return versions.find(({ name }) => name === version).schema.openAPIV3Schema.properties.spec;
}

const VALUES = {
  version: 'v1.34.3',
  template: 'a-{{ .random }}',
  apiVersion: 'a.example/v1',
  imageTag: 'v1.12.0',
  replicas: 3,
  maxSurge: 1,
};

/** A value with every field of a schema set, and `extra` in each object. */
function filled(schema, key, extra = {}) {
  if (schema.properties) {
    const fields = Object.entries(schema.properties).map(([name, field]) => [name, filled(field, name, extra)]);
    return { ...Object.fromEntries(fields), ...extra };
  }
  if (schema.items) return [filled(schema.items, key, extra)];
  if (schema.additionalProperties) return { a: filled(schema.additionalProperties, 'a') };
  if (schema.format === 'date-time') return '2026-01-01T00:00:00Z';
  const plain = { string: '10s', boolean: true, integer: key === 'certificatesExpiryDays' ? 7 : 10 };
  return VALUES[key] ?? schema.enum?.[0] ?? plain[schema.type] ?? 1;
}

function pathsTo(key, value, path) {
  if (typeof value !== 'object') return [];
  return Object.entries(value).flatMap(([name, item]) => {
    const here = Array.isArray(value) ? `${path}[${name}]` : `${path}.${name}`;
    return name === key ? [here] : pathsTo(key, item, here);
  });
}

describe.skipIf(!existsSync(upstream))("upstream's CRDs", () => {
  describe.each([
    ['kubeadmcontrolplanes', 'v1beta1', plane],
    ['kubeadmcontrolplanes', 'v1beta2', plane],
    ['kubeadmcontrolplanetemplates', 'v1beta1', template],
    ['kubeadmcontrolplanetemplates', 'v1beta2', template],
  ])('%s %s', (plural, version, make) => {
    const whole = (extra) => ({ ...make({}, version), spec: filled(specSchema(plural, version), 'spec', extra) });

    it('has no field that is unknown here', () => {
      const findings = findingsOf(whole({}));
      const exclusive = findings.filter(({ message }) => /^(has both|needs format)/.test(message));
      const dropped = findings.filter(({ message }) => message.startsWith('has no effect'));
      expect(findings.filter((finding) => ![...exclusive, ...dropped].includes(finding))).toEqual([]);
      expect([exclusive.length, dropped.length]).toEqual([5, version === 'v1beta1' ? 4 : 0]);
    });

    it('has no object in which a stray field goes unnamed', () => {
      const object = whole({ stray: 1 });
      const named = findingsOf(object).map(({ field }) => field);
      const unnamed = pathsTo('stray', object.spec, 'spec').filter((path) => !named.includes(path));
      // v1beta1's networking is named as a whole, for being dropped.
      expect(unnamed.filter((path) => !path.endsWith('.networking.stray'))).toEqual([]);
    });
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
    for (const { file, object, manageable } of controlPlanes) {
      const served = distroFor(object.split(' ')[0]) !== undefined;
      const faults = findings.filter((finding) => finding.file === file && finding.field !== 'spec.version');
      expect([manageable, faults.map(({ field }) => field)], file).toEqual([served, served ? [] : ['kind']]);
    }
  });
});
