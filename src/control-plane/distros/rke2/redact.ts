import { Nodes } from '../../../api/core.js';
import { Machines } from '../../../api/machine.js';
import type { KubeObject } from '../../../api/meta.js';
import { annotationOf } from '../../../api/objects.js';
import { isA } from '../../../api/resource.js';
import { RKE2Configs } from '../../../api/rke2-config.js';
import { type RKE2ControlPlane, RKE2ControlPlanes } from '../../../api/rke2-control-plane.js';
import { digest, isRecord, memoize } from '../../../objects/compare.js';
import { serverConfigOf } from './compare.js';
import { Rke2Annotation } from './names.js';
import { BOOTSTRAP_FIELDS } from './resolved-spec.js';

/** Every text under one of these keys may be secret. An endpoint is a URL, which may hold a password. */
const SECRET_KEYS = new Set([
  'content',
  'preRKE2Commands',
  'postRKE2Commands',
  'additionalUserData',
  'extraArgs',
  'extraEnv',
  'endpoint',
]);
/** RKE2 copies its arguments and its environment to these. */
const NODE_COPIES = ['rke2.io/node-args', 'rke2.io/node-env'];

export function redact(object: KubeObject): KubeObject {
  if (isA(RKE2ControlPlanes, object)) return Object.assign({}, object, { spec: hideInPlane(object.spec) });
  if (isA(RKE2Configs, object)) return Object.assign({}, object, { spec: hide(object.spec) });
  if (isA(Machines, object)) {
    const recorded = serverConfigOf(object);
    return rewritten(object, Rke2Annotation.serverConfig, (text) =>
      recorded ? JSON.stringify(hide(recorded)) : digest(text),
    );
  }
  return isA(Nodes, object)
    ? NODE_COPIES.reduce<KubeObject>((node, name) => rewritten(node, name, digest), object)
    : object;
}

function rewritten(object: KubeObject, annotation: string, rewrite: (text: string) => string): KubeObject {
  const text = annotationOf(object, annotation);
  if (text === undefined) return object;
  const annotations = { ...object.metadata.annotations, [annotation]: rewrite(text) };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

const hideInPlane = memoize((spec: RKE2ControlPlane['spec']): object => {
  const shown = (key: string, value: unknown): unknown =>
    BOOTSTRAP_FIELDS.includes(key) ? hide(value, SECRET_KEYS.has(key)) : value;
  return Object.fromEntries(Object.entries(spec).map(([key, value]) => [key, shown(key, value)]));
});

function hide(value: unknown, secret = false): unknown {
  if (typeof value === 'string') return secret ? digest(value) : value;
  if (Array.isArray(value)) return value.map((item) => hide(item, secret));
  if (!isRecord(value)) return value;
  // Quorate writes a Node's annotations from what it has observed, and anybody who can read the Node sees them.
  const shown = (key: string, item: unknown): unknown =>
    key === 'nodeAnnotations' ? item : hide(item, secret || SECRET_KEYS.has(key));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, shown(key, item)]));
}
