// What secrets.test.ts shows for kubeadm, for RKE2; and a cluster's own words in every command.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { Machines } from '../../src/api/machine.js';
import { Annotation } from '../../src/api/names.js';
import { RKE2Configs } from '../../src/api/rke2-config.js';
import { copies, leaksIn, marked, rke2Secrets } from '../support/planted.js';
import { RKE2_VERSION, Rke2Cluster } from '../support/rke2/cluster.js';
import { SHARED } from '../support/shared.js';
import { histories, keysOf, outputs } from '../support/site/exposure.js';
import { Denial } from '../support/site/webhook.js';
import { type Site, startSite } from '../support/site.js';
import { until } from '../support/workload.js';

const folder = join(SHARED, 'upstream/crds/rke2');
const COMMANDS = [
  'status',
  'explain edge',
  'plan edge',
  'shadow',
  'history edge',
  'history edge --steps',
  'snapshot edge',
  'takeover edge --dry-run',
  'release edge --dry-run',
  'restart edge --dry-run',
];

// The steps follow each other on one cluster.
describe.skipIf(!existsSync(folder))('an RKE2 control plane', () => {
  let site: Site;
  let edge: Rke2Cluster;

  beforeAll(async () => {
    site = await startSite({ withWorker: false });
    const items = readdirSync(folder).map((file) => parse(readFileSync(join(folder, file), 'utf8')));
    for (const { metadata } of items) metadata.labels = { 'cluster.x-k8s.io/v1beta2': 'v1beta1_v1beta2' };
    await site.kubectl(['create', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
    await site.kubectl(['wait', 'crd', '--all', '--for=condition=Established', '--timeout=2m']);
    await site.startWorker();
    edge = (await site.cluster('edge', Rke2Cluster)).rendersBootData();
  });
  afterAll(() => site?.stop());

  test('shows no secret after a create, an upgrade and a refusal that quotes its Machine', async () => {
    await edge.apply(rke2Secrets(), { host: { password: marked('host') }, annotations: copies() });
    await edge.settled();
    await edge.edit({ version: RKE2_VERSION.new });
    await edge.settled();
    expect(JSON.stringify(await site.management.list(RKE2Configs))).toContain(marked('rke2kubeletenv'));

    // A Machine has the server's configuration in an annotation.
    const admit = ({ metadata }) => new Denial(`not allowed: ${Object.values(metadata.annotations).join(' ')}`);
    await edge.intercept({ resource: Machines, operation: 'CREATE', admit });
    await edge.edit({ replicas: 3 });
    await until(async () => expect((await edge.condition('Blocked'))?.message).toContain('not allowed: '));

    const keys = await keysOf(site, edge);
    const places = {
      ...(await outputs(site, edge, { preRKE2Commands: [marked('edited')] })),
      histories: await histories(site),
      log: await site.workerLog(),
      events: await site.kubectl(['get', 'events', '-A', '-o', 'json']),
      statuses: JSON.stringify([await edge.plane(), ...(await edge.machines())].map(({ status }) => status)),
    };
    for (const place of ['histories', 'log', 'statuses', 'bundle history.txt'])
      expect(places[place], place).toContain('not allowed');
    expect(places.events).toContain('StepFailing');
    for (const [place, text] of Object.entries(places)) expect(leaksIn(text, keys), place).toEqual([]);
  });

  test("steers no terminal with a cluster's own text", async () => {
    const text = 'a\u001b[2J\u009b1m\u202eb';
    await site.killWorker();
    const { status } = await edge.plane();
    const conditions = status.conditions.map((condition) => ({ ...condition, message: text }));
    await site.management.patch(edge.planes, edge.key, { status: { conditions } }, { subresource: 'status' });
    await site.management.patch(edge.planes, edge.key, { metadata: { annotations: { [Annotation.paused]: text } } });

    const shown = [];
    for (const command of COMMANDS)
      for (const format of command === 'snapshot edge' ? ['json', 'yaml'] : ['text', 'json']) {
        const { stdout, stderr, exitCode } = await site.quorate([...command.split(' '), '-n', 'edge', '-o', format]);
        expect(exitCode, `${command}: ${stderr}`).not.toBe(2);
        expect(stdout + stderr, `${command} ${format}`).not.toMatch(/(?!\n)[\p{Cc}\p{Cf}]/u);
        if ((stdout + stderr).includes('[2J')) shown.push(command.split(' ')[0]);
      }
    expect(shown).toEqual(expect.arrayContaining(['status', 'explain', 'snapshot', 'takeover', 'release']));
  });
});
