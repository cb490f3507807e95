// What an operator does with docs/rollout-policy.md, on real Temporal and a real API server. The steps follow each other on one fleet.
import { readFileSync } from 'node:fs';
import { rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { keyOf, populate } from '../../bench/fleet/populate.js';
import { Site } from '../../bench/fleet/site.js';
import { Machines } from '../../src/api/machine.js';
import { HookPrefix } from '../../src/api/names.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import { stackTools } from '../../src/local/tools.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { QUORATE_BIN } from '../../src/package-root.js';
import { scratchDir } from '../support/stack.js';

const SOON = { timeout: 120_000, interval: 250 };
const MINUTE = 60_000;
const HOOK = `${HookPrefix.preTerminate}slow`;
const EXAMPLES = [...readFileSync('docs/rollout-policy.md', 'utf8').matchAll(/```sh\n(.*?)```/gs)].map(
  ([, script]) => script,
);

const dir = scratchDir();
let site: Site;
const [paced, free] = [keyOf(0, 1), keyOf(1, 1)];

async function shell(script: string) {
  const env = {
    PATH: `${dir}:${await stackTools()}:${process.env.PATH}`,
    KUBECONFIG: join(dir, 'management', 'kubeconfig'),
    KUBECACHEDIR: join(dir, 'cache'),
    TEMPORAL_ADDRESS: site.temporalAddress,
    TEMPORAL_CONFIG_FILE: join(dir, 'temporal.toml'),
  };
  return (await execa('bash', ['-eo', 'pipefail', '-c', script], { env })).stdout;
}
const example = (part: string) => EXAMPLES.find((script) => script.includes(part));
const policy = () => site.management.get(RolloutPolicies, { name: 'fleet' });
const editPolicy = (spec) => site.management.patch(RolloutPolicies, { name: 'fleet' }, { spec });
const waiting = () => conditionOf(site.controlPlanes.get(paced), 'Waiting');
const waitsFor = (reason: string) => expect.poll(() => waiting()?.reason, SOON).toBe(reason);
const versions = (key) =>
  site
    .machinesOf(key)
    .map(({ spec }) => spec.version)
    .sort();
const reaches = (key, version: string) => expect.poll(() => versions(key), SOON).toEqual(Array(3).fill(version));
const setHooks = (value: string | null) =>
  Promise.all(
    site
      .machinesOf(paced)
      .map(({ metadata: { namespace, name } }) =>
        site.management.patch(Machines, { namespace, name }, { metadata: { annotations: { [HOOK]: value } } }),
      ),
  );

beforeAll(async () => {
  site = await Site.start(dir);
  await symlink(QUORATE_BIN, join(dir, 'quorate'));
  await writeFile(join(dir, 'file-change-record'), '#!/bin/sh\necho "backed up $*"\n', { mode: 0o755 });
  await shell('kubectl delete -f deploy/policy/crd.yaml');
  await populate(site, 2, 1);
});
afterAll(async () => {
  await site?.stop();
  await rm(dir, { recursive: true });
});

test('without the CRD a rollout runs at once, and nothing speaks of policies', async () => {
  await site.settled(paced, await site.edit(paced, { version: 'v1.34.1' }));
  expect(versions(paced)).toEqual(Array(3).fill('v1.34.1'));
  expect(await shell('quorate status -A -o json')).not.toMatch(/pacing|policy/i);
  expect(readFileSync(site.replicas[0].logPath, 'utf8')).not.toMatch(/policy|policies/i);
});

test('a CRD and a policy that come while Quorate runs are obeyed at once', async () => {
  await shell(
    'kubectl apply -f deploy/policy/crd.yaml; kubectl wait --for condition=established -f deploy/policy/crd.yaml',
  );
  await shell(`kubectl label -n ${paced.namespace} kubeadmcontrolplane ${paced.name} paced=yes`);
  const { apiVersion, kind } = RolloutPolicies;
  const spec = {
    selector: { matchLabels: { paced: 'yes' } },
    gates: ['change-record'],
    waves: [{ name: 'production', approval: true }],
  };
  await site.management.create(RolloutPolicies, { apiVersion, kind, metadata: { name: 'fleet' }, spec });
  for (const key of site.keys) await site.edit(key, { version: 'v1.34.2' });
  await waitsFor('RolloutApproval');
  await reaches(free, 'v1.34.2');
  expect(versions(paced)).toEqual(Array(3).fill('v1.34.1'));
});

test("Temporal's CLI approves, and the rollout then waits at its gate", async () => {
  await site.stopQuorate();
  await site.startQuorate('--trust-temporal');
  const [list, approve] = example('update execute').split('\n');
  const [id] = (await shell(list)).match(/rolloutPolicy\/\S+/);
  const { change } = (await policy()).status.waves[0];
  expect(await shell(approve.replace('ID', id).replace(/(?<="change": ")\w+/, change))).toContain(paced.name);
  await waitsFor('RolloutGate');
  expect(versions(paced)).toEqual(Array(3).fill('v1.34.1'));
});

test('the job opens the gate in a window, whose closing finishes the current Machine and no more (needs jq)', async () => {
  const opensAt = Math.ceil((Date.now() + 15_000) / MINUTE) * MINUTE;
  const [start, end] = [opensAt, opensAt + MINUTE].map((at) => new Date(at).toISOString().slice(11, 16));
  await editPolicy({ windows: [{ start, end, timeZone: 'UTC' }] });
  await setHooks('test');
  await waitsFor('RolloutWindow');
  expect(await shell(example('file-change-record'))).toBe('');

  await waitsFor('RolloutGate');
  expect(Date.now()).toBeGreaterThanOrEqual(opensAt);
  expect(await shell(example('file-change-record'))).toContain(
    `backed up ${paced.namespace} KubeadmControlPlane/${paced.name}`,
  );
  await sleep(opensAt + MINUTE - Date.now());
  expect(versions(paced)).toHaveLength(4);
  await setHooks(null);
  await waitsFor('RolloutWindow');
  expect(versions(paced)).toEqual(['v1.34.1', 'v1.34.1', 'v1.34.2']);
  expect(Date.parse((await policy()).status.nextWindow)).toBe(opensAt + 24 * 60 * MINUTE);

  await editPolicy({ windows: null });
  await reaches(paced, 'v1.34.2');
});

test('an instance for one namespace says that it needs another to give turns, and obeys that one', async () => {
  await editPolicy({ gates: null, waves: null });
  await site.stopQuorate();
  await site.startQuorate('--namespace', paced.namespace);
  await site.edit(paced, { version: 'v1.34.3' });
  await expect.poll(() => waiting()?.message, SOON).toContain('a Quorate without --namespace');
  expect(versions(paced)).toEqual(Array(3).fill('v1.34.2'));

  // Without --all it serves no control plane, since none was handed over.
  await site.start('run');
  await reaches(paced, 'v1.34.3');
});
