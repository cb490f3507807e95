// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are clusterctl's variables
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { readManifests } from '../../../src/cli/manifests.js';
import { check } from '../../../src/control-plane/check/check.js';
import { sentenceOf } from '../../../src/control-plane/check/objects.js';
import { plane } from '../../support/check.js';

describe('a message names the object, the field and the edit', () => {
  const BOOTSTRAP = 'spec.kubeadmConfigSpec';
  const ARGS = `${BOOTSTRAP}.clusterConfiguration.apiServer.extraArgs`;
  const dir = mkdtempSync(join(tmpdir(), 'quorate-'));
  afterAll(() => rmSync(dir, { recursive: true }));

  async function said(text: string, name = 'a.yaml') {
    writeFileSync(join(dir, name), text);
    const { manifests, findings } = await readManifests([join(dir, name)], { variables: false });
    return [...findings, ...check(manifests).findings].map(({ file, ...finding }) => sentenceOf(finding));
  }
  /** A manifest with one field spelt exactly so. */
  const spelt = (field, text, version = 'v1beta2', more = {}) =>
    stringify(plane({ ...more, [field]: 'HERE' }, version)).replace('HERE', () => text);
  const RKE2 = { kind: 'RKE2ControlPlane', 'spec.version': 'v1.33.4+rke2r1', 'spec.rolloutStrategy': {} };

  it.each([
    ['spec.replicas', '3\n  replicas: 5', 'spec.replicas: is used twice, on lines 7 and 8'],
    ['spec.replicas', '"3"', 'spec.replicas: is text, and must be a number. Remove its quotes'],
    ['spec.version', '1.34', 'spec.version: is read as a number. Write it in full, such as v1.34.3'],
    ['spec.version', '{{ .Values.version }}', 'spec.version: line 6 is an unrendered Helm template. Render it'],
    ['spec.version', '"{{ .Values.version }}"', 'spec.version: is an unrendered Helm template'],
    ['spec.version', '"{{ include "v" . }}"', 'line 6 is an unrendered Helm template'],
    ['spec.version', '${V}', 'spec.version: holds a variable that was not filled in'],
    ['spec.version', '*hunter2', 'spec.version: unidentified alias at line 6'],
    [
      'spec.rolloutAfter',
      '"2026-01-01T00:00:00Z"',
      'spec.rolloutAfter: is a field of v1beta1. In v1beta2 it is spec.rollout.after',
    ],
    [
      `${BOOTSTRAP}.files`,
      '[{path: /a, permissions: 0644}]',
      'files[0].permissions: is read as a number, and must be a string. Put it in quotes, such as "0644"',
    ],
    [`${BOOTSTRAP}.files`, '\n    - path: /a\n    - path: /b\n      path: /c', 'files[1].path: is used twice'],
    [
      `${BOOTSTRAP}.bootCommands`,
      '\n    - a\n    - echo a: b',
      'bootCommands[1]: is read as a map, since it has a colon',
    ],
    [`${BOOTSTRAP}.users`, '[{name: a, sudo: false}]', 'users[0].sudo: is read as a boolean, and must be a string'],
    [`${BOOTSTRAP}.ntp.enabled`, '"true"', 'ntp.enabled: is text, and must be a boolean. Remove its quotes'],
    [
      `${BOOTSTRAP}.initConfiguration.nodeRegistration.name`,
      '{{ ds.meta_data.hostname }}',
      'nodeRegistration.name: a value that starts with {{ needs quotes',
    ],
    [ARGS, '{v: "2"}', 'extraArgs: is a map, as in v1beta1. In v1beta2 write each flag as an item'],
    ['sops', '{version: 3.9.0}', 'is encrypted with SOPS'],
  ])('%s: %s', async (field, text, words) => {
    const sentences = await said(spelt(field, text));
    expect(sentences).toEqual([expect.stringContaining(words)]);
    expect(sentences[0]).toMatch(/^KubeadmControlPlane cp: (?!.*hunter2)/);
  });

  it('for v1beta1', async () => {
    expect(await said(spelt(ARGS, '{v: "2", profiling: no}', 'v1beta1'))).toEqual([
      `KubeadmControlPlane cp: ${ARGS}.profiling: is read as a boolean, and must be a string. Put it in quotes`,
    ]);
    expect(await said(spelt('spec.rollout.after', '"2026-01-01T00:00:00Z"', 'v1beta1'))).toEqual([
      expect.stringContaining('Use spec.rolloutAfter, or move the whole object to v1beta2'),
    ]);
  });

  it('for RKE2', async () => {
    const reference = '{apiVersion: hosts.example/v1, kind: HostTemplate, name: small}';
    for (const machineTemplate of [undefined, { nodeDrainTimeout: '1m' }])
      expect(
        await said(
          spelt('spec.infrastructureRef', reference, 'v1beta1', { ...RKE2, 'spec.machineTemplate': machineTemplate }),
        ),
      ).toEqual([
        expect.stringMatching(/^RKE2ControlPlane cp: .*spec.infrastructureRef: repeat it under spec.machineTemplate$/),
      ]);
    expect(
      await said(
        spelt('spec.agentConfig.version', 'v1.33.4+rke2r1', 'v1beta1', { ...RKE2, 'spec.version': undefined }),
      ),
    ).toEqual(['RKE2ControlPlane cp: spec.version: is missing. Move spec.agentConfig.version there']);
    expect(await said(spelt('spec.files', '[{path: /a, permissions: 0644}]', 'v1beta2', RKE2))).toEqual([
      expect.stringMatching(/spec.files\[0\].permissions: .* Put it in quotes, such as "0644"$/),
    ]);
  });

  it.each([
    [`\`\`\`yaml\n${stringify(plane())}\`\`\`\n`, 'Markdown'],
    [stringify(plane()).replace('apiVersion: ', 'apiVersion:\u00A0'), 'no-break space'],
    [stringify(plane()).replace('  replicas', '<<<<<<< HEAD\n  replicas: 1\n=======\n  replicas'), 'merge conflict'],
    [`// edge\n${JSON.stringify(plane(), null, 1)}`, 'no // comments'],
  ])('for what pasting leaves behind (%#)', async (text, words) => {
    expect(await said(text)).toEqual([expect.stringContaining(words)]);
  });

  it('for two objects with no separator', async () => {
    expect(await said(`kind: Secret\n${stringify(plane())}`)).toEqual([
      expect.stringMatching(/cp: kind: is used twice.* --- between/),
    ]);
  });

  it('for files that another tool has to render', async () => {
    for (const header of ['', 'apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n'])
      expect(await said(`${header}resources: [a.yaml]\n`, 'kustomization.yaml')).toEqual([
        expect.stringContaining(`Pipe \`kubectl kustomize ${dir}\` in`),
      ]);
    expect(await said('apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n')).toEqual([]);
    expect(await said('replicas: 3\n', 'values.yaml')).toEqual([expect.stringContaining('helm template')]);
    expect(await said(`{{- if .Values.on }}\n${stringify(plane())}`)).toEqual([
      expect.stringContaining('line 1 is an unrendered Helm'),
    ]);
  });
});
