import { expect, test } from 'vitest';
import { withoutBootData } from '../../../../src/control-plane/read/watched.js';

const cachedKeys = (kind: string, data: object) =>
  Object.keys(withoutBootData({ metadata: { ownerReferences: [{ kind, controller: true }] }, data }).data ?? {});

test("a Machine's boot data is not cached, and any other Secret's data is", () => {
  expect(cachedKeys('KubeadmConfig', { value: '', format: '' })).toEqual([]);
  expect(cachedKeys('KubeadmConfig', { 'tls.crt': '' })).toEqual(['tls.crt']);
  expect(cachedKeys('ExternalSecret', { value: '', format: '' })).toEqual(['value', 'format']);
});
