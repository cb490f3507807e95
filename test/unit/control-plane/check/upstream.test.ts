import { existsSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { findingsOf, plane, template } from '../../../support/check.js';
import { filled, specSchema, UPSTREAM as upstream } from '../../../support/crd-values.js';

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

describe.skipIf(!existsSync(upstream))("the RKE2 provider's CRDs", () => {
  describe.each([
    ['RKE2ControlPlane', 'v1beta1'],
    ['RKE2ControlPlane', 'v1beta2'],
    ['RKE2ControlPlaneTemplate', 'v1beta1'],
    ['RKE2ControlPlaneTemplate', 'v1beta2'],
  ])('%s %s', (kind, version) => {
    const spec = (extra) => filled(specSchema(`${kind.toLowerCase()}s`, version), 'spec', extra);
    const findings = (extra) => findingsOf({ ...plane({}, version), kind, spec: spec(extra) });

    it('has no field that is unknown here', () => {
      expect(findings({}).filter(({ message }) => !message.startsWith('has no effect'))).toEqual([]);
    });

    it('has no object in which a stray field goes unnamed', () => {
      const named = findings({ stray: 1 }).map(({ field }) => field);
      const unnamed = pathsTo('stray', spec({ stray: 1 }), 'spec').filter((path) => !named.includes(path));
      // A reference that has no effect is dropped whole.
      expect(unnamed.filter((path) => !/^spec\.(template.*\.)?infrastructureRef\.stray$/.test(path))).toEqual([]);
    });
  });
});
