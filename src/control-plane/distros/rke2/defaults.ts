// What upstream's webhook makes of a spec.
import { isDeepStrictEqual } from 'node:util';
import { parse } from 'yaml';
import type { ControlPlane } from '../../../api/control-plane.js';
import { durationMs } from '../../../api/duration.js';
import type { RKE2ControlPlane } from '../../../api/rke2-control-plane.js';
import { canonical, isRecord } from '../../../objects/compare.js';
import { setAt, takeAt, valueAt } from '../../model/fields.js';
import { comparable } from './compare.js';
import { BOOTSTRAP_FIELDS } from './resolved-spec.js';

export const DELETION_DEFAULTS = {
  nodeDrainTimeoutSeconds: 120,
  nodeVolumeDetachTimeoutSeconds: 300,
  nodeDeletionTimeoutSeconds: 10,
};

const USER_DATA = 'spec.agentConfig.additionalUserData.data';
const IGNORED_USER_DATA = ['write_files', 'ntp', 'runcmd'];

export function meaning({ spec }: RKE2ControlPlane): unknown {
  const filled = { replicas: 1, ...structuredClone(spec) };
  setAt(filled, 'agentConfig.format', spec.agentConfig?.format || 'cloud-config');
  setAt(filled, 'machineTemplate.spec.deletion', { ...DELETION_DEFAULTS, ...spec.machineTemplate.spec.deletion });
  // Go writes 10m as 10m0s, and an absent retry period as 0s.
  for (const path of ['remediationStrategy.retryPeriod', 'remediationStrategy.minHealthyPeriod']) {
    const text = takeAt(filled, path);
    const period = typeof text === 'string' ? (durationMs(text) ?? text) : undefined;
    if (period !== 0 || path.endsWith('minHealthyPeriod')) setAt(filled, path, period);
  }
  const fields = Object.entries(filled).map(([key, value]) => [
    key,
    BOOTSTRAP_FIELDS.includes(key) ? valueAt(comparable({ [key]: value }), key) : value,
  ]);
  return canonical(Object.fromEntries(fields));
}

/** The webhook drops some keys of the user data, and writes the YAML in each of the others again. */
export function respell(plane: ControlPlane, stored: ControlPlane): void {
  const [data, before] = [valueAt(plane, USER_DATA), valueAt(stored, USER_DATA)];
  if (!isRecord(data) || !isRecord(before)) return;
  for (const key of Object.keys(data)) {
    if (IGNORED_USER_DATA.includes(key) && !(key in before)) delete data[key];
    else if (sameYaml(data[key], before[key])) data[key] = before[key];
  }
}

function sameYaml(...texts: [unknown, unknown]): boolean {
  try {
    const [a, b] = texts.map((text): unknown => parse(String(text), { logLevel: 'error' }));
    return typeof a === 'object' && isDeepStrictEqual(a, b);
  } catch {
    return false;
  }
}
