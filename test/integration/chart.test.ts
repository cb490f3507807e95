import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { stackTools } from '../../src/local/tools.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { CHART, helm } from '../support/deployed/helm.js';

const DEPLOY = join(PACKAGE_ROOT, 'deploy');
const EVERYTHING = {
  crds: { rolloutPolicy: true },
  monitoring: { podMonitor: { enabled: true }, alerts: { enabled: true }, dashboard: { enabled: true } },
};

const read = async (path: string) => parse(await readFile(join(DEPLOY, path), 'utf8'));

/** By kind and name. Kubernetes reads YAML 1.1, where `on` and `010` are no strings. */
function objectsOf(text: string) {
  const objects = parseAllDocuments(text, { version: '1.1' }).flatMap((document) => document.toJS() ?? []);
  const byName = Object.fromEntries(objects.map((object) => [`${object.kind}/${object.metadata.name}`, object]));
  expect(Object.keys(byName)).toHaveLength(objects.length);
  return byName;
}

async function render(values: object = {}, { release = 'quorate', namespace = 'quorate-system' } = {}) {
  const args = ['template', release, CHART, `--namespace=${namespace}`, '--values=-'];
  return objectsOf(await helm(args, { input: JSON.stringify(values) }));
}

const podOf = async (values: object) => (await render(values))['Deployment/quorate'].spec.template.spec;

async function scratch() {
  const dir = await mkdtemp(join(tmpdir(), 'quorate-chart-'));
  onTestFinished(() => rm(dir, { recursive: true }));
  return dir;
}

async function kustomize(base: string, settings: object = {}) {
  const dir = await scratch();
  const resources = [relative(dir, join(DEPLOY, base))];
  await writeFile(join(dir, 'kustomization.yaml'), JSON.stringify({ resources, ...settings }));
  return objectsOf((await execa(join(await stackTools(), 'kubectl'), ['kustomize', dir])).stdout);
}

/** Without the labels that tell releases apart. */
function unlabelled(objects: ReturnType<typeof objectsOf>) {
  const copy = JSON.parse(JSON.stringify(objects), (key, value) =>
    key === 'app.kubernetes.io/instance' ? undefined : value,
  );
  for (const name in copy) delete copy[name].metadata.labels;
  return copy;
}

test('it passes a strict lint, with its defaults and with everything on', async () => {
  for (const values of [{}, EVERYTHING])
    expect(await helm(['lint', '--strict', CHART, '--values=-'], { input: JSON.stringify(values) })).toContain(
      '0 chart(s) failed',
    );
});

test("its versions are the package's, and a packaged chart is whole", async () => {
  const { version } = await read('../package.json');
  expect(await read('chart/Chart.yaml')).toMatchObject({ version, appVersion: version });
  const dir = await scratch();
  await helm(['package', CHART, '--destination', dir]);
  const args = ['template', 'quorate', join(dir, `quorate-${version}.tgz`), '-n', 'quorate-system', '--values=-'];
  expect(objectsOf(await helm(args, { input: JSON.stringify(EVERYTHING) }))).toEqual(await render(EVERYTHING));
});

describe('it agrees with kustomize', () => {
  test('for all namespaces, but leaves the Namespace to Helm', async () => {
    const { 'Namespace/quorate-system': namespace, ...rest } = await kustomize('.');
    expect(namespace).toBeDefined();
    expect(unlabelled(await render())).toEqual(rest);
  });

  test('for one namespace', async () => {
    const overlay = await kustomize('one-namespace', { namespace: 'edge', nameSuffix: '-edge' });
    // The overlay learns its namespace from the pod.
    const [container] = overlay['Deployment/quorate-edge'].spec.template.spec.containers;
    container.args = container.args.map((arg: string) => arg.replace('$(POD_NAMESPACE)', 'edge'));
    container.env = container.env.filter(({ name }) => name !== 'POD_NAMESPACE');
    const chart = await render({ watchNamespace: 'edge' }, { release: 'edge', namespace: 'edge' });
    expect(unlabelled(chart)).toEqual(overlay);
  });

  test("with the docs' overlay, which names an image and generates the Secret", async () => {
    const overlay = await kustomize('.', {
      namespace: 'quorate-system',
      images: [{ name: 'quorate', newName: 'registry.example/quorate', newTag: '0.2.0' }],
      secretGenerator: [{ name: 'quorate-temporal', literals: ['TEMPORAL_ADDRESS=temporal:7233'] }],
    });
    const secret = Object.values(overlay).find(({ kind }) => kind === 'Secret');
    const chart = await render({
      image: { repository: 'registry.example/quorate', tag: '0.2.0' },
      temporal: { existingSecret: secret.metadata.name },
    });
    expect(unlabelled(chart)['Deployment/quorate']).toEqual(overlay['Deployment/quorate']);
  });

  test('on the CRD, the PodMonitor and the alerts', async () => {
    const chart = unlabelled(await render(EVERYTHING));
    const crd = chart['CustomResourceDefinition/rolloutpolicies.quorate.dev'];
    expect(crd.spec).toEqual((await read('policy/crd.yaml')).spec);
    expect(crd.metadata.annotations['helm.sh/resource-policy']).toBe('keep');
    expect(chart['PodMonitor/quorate'].spec).toEqual((await read('monitoring/pod-monitor.yaml')).spec);
    expect(chart['PrometheusRule/quorate'].spec).toEqual(await read('monitoring/alerts.yaml'));
  });
});

test("the dashboard is a ConfigMap that Grafana's sidecar finds, and its label can be replaced", async () => {
  const { metadata, data } = (await render(EVERYTHING))['ConfigMap/quorate-dashboard'];
  expect(metadata).toMatchObject({ namespace: 'quorate-system', labels: { grafana_dashboard: '1' } });
  expect(data).toEqual({ 'quorate.json': await readFile(join(DEPLOY, 'monitoring/dashboard.json'), 'utf8') });

  const [labels, annotations] = [{ grafana_dashboard: null, dashboards: 'true' }, { grafana_folder: '010' }];
  const chart = await render({ monitoring: { dashboard: { enabled: true, labels, annotations } } });
  const other = chart['ConfigMap/quorate-dashboard'].metadata;
  expect(other).toMatchObject({ labels: { dashboards: 'true' }, annotations });
  expect(other.labels).not.toHaveProperty('grafana_dashboard');
});

test('releases of one name that serve different namespaces share no object', async () => {
  const releases = await Promise.all(
    ['a', 'b'].map((namespace) => render({ watchNamespace: namespace }, { namespace })),
  );
  const ids = releases.flatMap((one) => Object.entries(one).map(([id, { metadata }]) => `${metadata.namespace}/${id}`));
  expect(new Set(ids).size).toBe(ids.length);
});

test("selectors find this release's pods alone, whatever podLabels says", async () => {
  const podLabels = { team: 'platform', 'app.kubernetes.io/instance': 'other' };
  const chart = await render({ ...EVERYTHING, podLabels }, { release: 'edge' });
  const own = { 'app.kubernetes.io/name': 'quorate', 'app.kubernetes.io/instance': 'edge' };
  expect(chart['Deployment/quorate-edge'].spec.template.metadata.labels).toEqual({ ...own, team: 'platform' });
  for (const kind of ['Deployment', 'PodDisruptionBudget', 'PodMonitor'])
    expect(chart[`${kind}/quorate-edge`].spec.selector).toEqual({ matchLabels: own });
});

describe("Temporal's settings", () => {
  test('an address alone needs no Secret', async () => {
    const [{ env, envFrom }] = (await podOf({ temporal: { address: 'temporal:7233' } })).containers;
    expect(envFrom).toBeUndefined();
    expect(env).toContainEqual({ name: 'TEMPORAL_ADDRESS', value: 'temporal:7233' });
  });

  test('the key and the certificates come from Secrets that must exist', async () => {
    const tls = { caSecret: 'ca', clientSecret: 'client', serverName: 'temporal.test' };
    const [{ env, envFrom }] = (await podOf({ temporal: { existingSecret: 'key', address: 'a:1', tls } })).containers;
    const from = (name: string, key: string) => ({ secretKeyRef: { name, key } });
    expect(envFrom).toEqual([{ secretRef: { name: 'key' } }]);
    expect(env.slice(1)).toEqual([
      { name: 'TEMPORAL_ADDRESS', value: 'a:1' },
      { name: 'TEMPORAL_TLS_SERVER_NAME', value: 'temporal.test' },
      { name: 'TEMPORAL_TLS_CLIENT_CERT_DATA', valueFrom: from('client', 'tls.crt') },
      { name: 'TEMPORAL_TLS_CLIENT_KEY_DATA', valueFrom: from('client', 'tls.key') },
      { name: 'TEMPORAL_TLS_SERVER_CA_CERT_DATA', valueFrom: from('ca', 'ca.crt') },
    ]);
  });
});

describe('values', () => {
  test('each reaches its field, and an empty one removes the default', async () => {
    const image = { repository: 'host:5000/quorate', tag: `1@sha256:${'0'.repeat(64)}`, pullPolicy: 'Never' };
    const placement = { imagePullSecrets: [{ name: 'pull' }], nodeSelector: { a: 'b' }, priorityClassName: 'high' };
    const resources = { requests: { memory: '2Gi' }, limits: { cpu: 2 } };
    const { spec } = (await render({ image, ...placement, resources, tolerations: [], replicas: 0 }))[
      'Deployment/quorate'
    ];
    expect(spec).toMatchObject({ replicas: 0, template: { spec: placement } });
    expect(spec.template.spec.tolerations).toBeUndefined();
    expect(spec.template.spec.containers).toMatchObject([
      { image: `${image.repository}:${image.tag}`, imagePullPolicy: 'Never', resources },
    ]);
  });

  test('text stays text', async () => {
    const texts = ['true', 'on', 'null', '010', '1e3', '', '{{ .Release.Name }}', 'a: "b" # c', 'a\n---\nkind: Pod\n'];
    const map = Object.fromEntries(texts.map((text, index) => [`k${index}`, text]));
    const extraEnv = Object.entries(map).map(([name, value]) => ({ name, value }));
    const labelled = { enabled: true, labels: map };
    const chart = await render({
      extraArgs: texts,
      extraEnv,
      podAnnotations: map,
      podLabels: map,
      temporal: { namespace: '$(POD_IP)' },
      monitoring: { podMonitor: labelled, alerts: { ...labelled, runbookUrl: 'https://wiki.example/$1' } },
    });
    const { metadata, spec } = chart['Deployment/quorate'].spec.template;
    expect(metadata).toMatchObject({ annotations: map, labels: map });
    expect(spec.containers[0].args.slice(-texts.length)).toEqual(texts);
    expect(spec.containers[0].env.slice(1)).toEqual([{ name: 'TEMPORAL_NAMESPACE', value: '$$(POD_IP)' }, ...extraEnv]);
    for (const kind of ['PodMonitor', 'PrometheusRule'])
      expect(chart[`${kind}/quorate`].metadata.labels).toMatchObject(map);
    const [{ alert, annotations }] = chart['PrometheusRule/quorate'].spec.groups[0].rules;
    expect(annotations.runbook_url).toBe(`https://wiki.example/$1#${alert.toLowerCase()}`);
  });

  test.each(['123', 'no', 'null', '1e3'])('a release and a namespace may be called %s', async (name) => {
    const chart = await render({ watchNamespace: name }, { release: name, namespace: name });
    expect(chart[`RoleBinding/quorate-${name}`]).toMatchObject({
      metadata: { namespace: name, labels: { 'app.kubernetes.io/instance': name } },
      subjects: [{ namespace: name }],
    });
    expect(chart[`Deployment/quorate-${name}`].metadata.namespace).toBe(name);
  });

  test.each([
    ['watchNamespaces', { watchNamespaces: ['edge'] }],
    ['watchNamespace', { watchNamespace: 'a,b' }],
    ['apiKey', { temporal: { apiKey: 'inline' } }],
    ['address', { temporal: { address: 'https://temporal:7233' } }],
    ['repository', { image: { repository: 'quorate:0.1.0' } }],
    ['tag', { image: { tag: 1.1 } }],
    ['grafana_dashboard', { monitoring: { dashboard: { labels: { grafana_dashboard: 1 } } } }],
    ['replicas', { replicas: -1 }],
    ['rolloutPolicy', { crds: { rolloutPolicy: 'false' } }],
  ])('a slip in %s is refused by name', async (name, values) => {
    await expect(render(values)).rejects.toThrow(new RegExp(`schema[^]*${name}`));
  });
});
