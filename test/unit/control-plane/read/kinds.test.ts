import { expect, it } from 'vitest';
import { KubeError } from '../../../../src/clients/kube/kube.js';
import { ofEachKind } from '../../../../src/control-plane/read/kinds.js';

const forbidden = new KubeError(403, 'Forbidden', 'that kind is forbidden');
const answering =
  (answers) =>
  async ({ controlPlanes: { kind } }) => {
    if (answers[kind] instanceof Error) throw answers[kind];
    return answers[kind];
  };

it('makes do with a role for one kind of control plane, and says what was left out', async () => {
  const refusals = [];
  const ask = answering({ KubeadmControlPlane: 'found', RKE2ControlPlane: forbidden });
  expect(await ofEachKind(ask, (error) => refusals.push(error))).toEqual(['found']);
  expect(refusals).toEqual([forbidden]);
});

it('takes neither a refusal nor another failure for an absence', async () => {
  await expect(ofEachKind(answering({ RKE2ControlPlane: forbidden }))).rejects.toBe(forbidden);
  const down = new KubeError(500, 'InternalError', 'no leader');
  await expect(ofEachKind(answering({ KubeadmControlPlane: 'found', RKE2ControlPlane: down }))).rejects.toBe(down);
});
