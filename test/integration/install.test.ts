import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse as wordsOf } from 'shell-quote';
import { expect, onTestFinished, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { CHART, helm } from '../support/deployed/helm.js';
import { startTestApiServer } from '../support/stack.js';

const EXAMPLES = join(PACKAGE_ROOT, 'examples', 'temporal');
const example = (name: string) => readFileSync(join(EXAMPLES, name), 'utf8');
const objectsIn = (text: string) => parseAllDocuments(text).map((document) => document.toJS());
const { config } = parse(example('values.yaml')).server;

test('an API server admits the manifests at the restricted level, and the values name their PostgreSQL', async () => {
  const { kubectl, stop } = await startTestApiServer();
  onTestFinished(stop);
  await kubectl(['create', 'namespace', 'temporal']);
  await kubectl(['label', 'namespace', 'temporal', 'pod-security.kubernetes.io/warn=restricted']);
  for (const name of ['network-policy.yaml', 'postgres.yaml'])
    await kubectl(['apply', '--validate=strict', '--warnings-as-errors', '-f', join(EXAMPLES, name)]);

  const [service, set] = objectsIn(example('postgres.yaml'));
  const [user, password] = set.spec.template.spec.containers[0].env;
  for (const store of ['default', 'visibility'])
    expect(config.persistence.datastores[store].sql).toMatchObject({
      connectAddr: `${service.metadata.name}:${service.spec.ports[0].port}`,
      user: user.value,
      existingSecret: password.valueFrom.secretKeyRef.name,
    });
});

test("the page's helm command makes pods that the NetworkPolicy admits, for the namespace that the values create", async () => {
  const page = readFileSync(join(PACKAGE_ROOT, 'docs', 'install.md'), 'utf8').replaceAll('\\\n', '');
  const [, flags = ''] = page.match(/^helm install quorate deploy\/chart (.*)$/m) ?? [];
  const rendered = objectsIn(await helm(['template', 'quorate', CHART, ...wordsOf(flags).map(String)]));
  const { metadata, spec } = rendered.find((object) => object?.kind === 'Deployment');
  const [, { from, ports }] = parse(example('network-policy.yaml')).spec.ingress;
  expect(from[0].namespaceSelector.matchLabels).toEqual({ 'kubernetes.io/metadata.name': metadata.namespace });
  expect(spec.template.metadata.labels).toMatchObject(from[0].podSelector.matchLabels);
  const [container] = spec.template.spec.containers;
  expect(container.envFrom).toBeUndefined();
  expect(container.env).toEqual(
    expect.arrayContaining([
      { name: 'TEMPORAL_ADDRESS', value: expect.stringMatching(`:${ports[0].port}$`) },
      { name: 'TEMPORAL_NAMESPACE', value: config.namespaces.namespace[0].name },
    ]),
  );
});
