import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { SHARED } from './shared.js';

export const UPSTREAM = join(SHARED, 'upstream');

const crds = new Map();

export function specSchema(plural, version) {
  const folder = plural.startsWith('rke2') ? 'rke2' : 'cluster-api';
  const file = join(UPSTREAM, `crds/${folder}/controlplane.cluster.x-k8s.io_${plural}.yaml`);
  if (!crds.has(file)) crds.set(file, load(readFileSync(file, 'utf8')));
  const { versions } = crds.get(file).spec;
  return versions.find(({ name }) => name === version).schema.openAPIV3Schema.properties.spec;
}

const VALUES = {
  template: 'a-{{ .random }}',
  apiVersion: 'a.example/v1',
  imageTag: 'v1.12.0',
  type: 'RollingUpdate',
  replicas: 3,
  maxSurge: 1,
};

/** A value with every field of a schema set, and `extra` in each object. */
export function filled(schema, key, extra = {}) {
  if (schema.properties) {
    const fields = Object.entries(schema.properties).map(([name, field]) => [name, filled(field, name, extra)]);
    return { ...Object.fromEntries(fields), ...extra };
  }
  if (schema.items) return [filled(schema.items, key, extra)];
  if (schema.additionalProperties) return { a: filled(schema.additionalProperties, 'a') };
  if (schema.format === 'date-time') return '2026-01-01T00:00:00Z';
  if (key === 'version') return schema.pattern?.includes('rke2') ? 'v1.33.4+rke2r1' : 'v1.34.3';
  const plain = { string: '10s', boolean: true, integer: key === 'certificatesExpiryDays' ? 7 : 10 };
  return VALUES[key] ?? schema.enum?.[0] ?? plain[schema.type] ?? 1;
}
