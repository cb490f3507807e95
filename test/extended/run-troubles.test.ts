import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createAuthority } from '../../src/clients/pki/authority.js';
import { type GatedStack, startGatedStack } from '../support/deployed/gated-stack.js';
import { until } from '../support/workload.js';

let site: GatedStack;
beforeAll(async () => {
  site = await startGatedStack();
});
afterAll(() => site?.stop());

test('a key or a certificate that Temporal may yet mend keeps it unready', async () => {
  const stranger = await createAuthority({ commonName: 'stranger', algorithm: 'ECDSA-P256' });
  const wrongKey = await site.run([], { TEMPORAL_API_KEY: 'another-key' });
  const wrongCa = await site.run([], { TEMPORAL_TLS_SERVER_CA_CERT_DATA: stranger.cert });
  await wrongKey.unready(/^Temporal does not answer: .*unknown key/);
  await wrongCa.unready(/^Temporal does not answer: .*certificate/i);
  expect([await wrongKey.stop(), await wrongCa.stop()]).toEqual([0, 0]);
  expect(wrongKey.log()).toContain('unknown key');
  expect(wrongKey.log()).not.toContain('another-key');
  expect(wrongCa.log()).toMatch(/certificate/i);
});

test('a worker waits for its Temporal namespace to be created', async () => {
  const early = await site.run(['--temporal-namespace=later']);
  await early.unready(/later is not found/);
  const workflowExecutionRetentionPeriod = { seconds: 86_400 };
  await site.temporal.workflowService.registerNamespace({ namespace: 'later', workflowExecutionRetentionPeriod });
  await early.ready();
  expect(await early.stop()).toBe(0);
});

test('it stops on SIGTERM while it waits for a Temporal that hangs', async () => {
  site.gateway.faults.set('DescribeNamespace', 'hang');
  onTestFinished(() => site.gateway.faults.clear());
  const asked = site.gateway.count('DescribeNamespace');
  const early = await site.run([]);
  await until(() => expect(site.gateway.count('DescribeNamespace')).toBeGreaterThan(asked));
  expect(await early.stop()).toBe(0);
});

test('a watcher is unready while its Temporal namespace is missing, or it may not list what it follows', async () => {
  const config = JSON.parse(await site.kubectl(['config', 'view', '--raw', '-o', 'json']));
  await site.kubectl(['create', 'serviceaccount', 'blind']);
  await site.kubectl(['create', 'clusterrole', 'blind', '--verb=get', '--resource=namespaces']);
  await site.kubectl([
    'create',
    'clusterrolebinding',
    'blind',
    '--clusterrole=blind',
    '--serviceaccount=default:blind',
  ]);
  config.users[0].user = { token: await site.kubectl(['create', 'token', 'blind']) };
  const KUBECONFIG = join(site.dir, 'blind.json');
  await writeFile(KUBECONFIG, JSON.stringify(config));

  const blind = await site.run(['--only=watcher', '--temporal-namespace=absent'], { KUBECONFIG });
  await until(async () => {
    const { status, text } = await blind.probe('/readyz');
    expect(status).toBe(503);
    expect(text).toMatch(/absent is not found/);
    expect(text).toMatch(/machines are not watched: .*forbidden/);
  });
});

test('a health port that is taken ends the command', async () => {
  const second = await site.run([`--health-port=${site.gateway.env.TEMPORAL_ADDRESS.split(':')[1]}`]);
  expect(await second.exitCode()).toBe(1);
  expect(second.log()).toContain('address already in use');
});

test('it stops on SIGTERM while Temporal is away', async () => {
  const stranded = await site.run([]);
  await stranded.ready();
  site.gateway.close();
  await until(async () => expect((await stranded.probe('/readyz')).status).toBe(503));
  expect(await stranded.stop()).toBe(0);
});
