import { beforeAll, expect, test } from 'vitest';
import { Events, Nodes, Secrets } from '../../../src/api/core.js';
import { OsProfiles } from '../../../src/api/kubeone.js';
import { secretData, secretText } from '../../../src/clients/kube/secret-data.js';
import { readable } from '../site/histories.js';
import { until } from '../workload/server.js';
import * as make from './objects.js';
import { TestPool } from './pool.js';
import type { KubeOneSite } from './site.js';

const { MINUTE } = make;
const LONG = `long-${'x'.repeat(46)}`;

/** One cluster whose pools are each in a state of their own. The tests build on each other. */
export function joinGuardStories(site: () => KubeOneSite) {
  const pools = new Map<string, TestPool>();
  const pool = (name: string) => pools.get(name) as TestPool;
  const accepted = (name: string) => until(async () => expect(await pool(name).nodeIsAccepted(), name).toBe(true));
  const warned = (name: string, reason: string) =>
    until(async () => expect(await pool(name).events()).toContain(reason));
  const each = async <T>(read: (one: TestPool) => Promise<T>, names = [...pools.keys()]) =>
    Object.fromEntries(await Promise.all(names.map(async (name) => [name, await read(pool(name))] as const)));

  /** A change of any of these is a rollout or a rebuild. */
  const structure = () =>
    each(async (one) => {
      const { spec, metadata } = (await one.deployment()) ?? {};
      return [
        spec,
        metadata?.annotations,
        (await one.config())?.metadata.uid,
        (await one.boot('provisioning'))?.metadata.uid,
      ];
    });
  const versions = () =>
    each(
      async (one) =>
        [await one.deployment(), await site().kube.get(Secrets, one.kubeconfigKey), ...(await one.labelled())].map(
          (object) => object?.metadata.resourceVersion,
        ),
      ['healthy', 'idle', 'doubled', 'baked-alive', 'outdated'],
    );
  const profiles = () => site().kube.list(OsProfiles);
  const standing = async () => ({
    structure: await structure(),
    versions: await versions(),
    profiles: await profiles(),
  });
  let before: Awaited<ReturnType<typeof standing>>;
  let healer: Awaited<ReturnType<KubeOneSite['heal']>>;

  beforeAll(async () => {
    const { kube } = site();
    await kube.create(OsProfiles, make.profile('ours-old', 'bakes'));
    const edited = await kube.create(OsProfiles, make.profile('ours-edited', 'downloads'));
    const custom = { 'baked-alive': 'ours-old', 'baked-dead': 'ours-old', outdated: 'ours-edited' };
    const stock = ['healthy', 'idle', 'gone', 'expired', 'expiring', 'mismatched', 'doubled', 'stranded', LONG];
    await Promise.all(
      [...stock, ...Object.keys(custom)].map(async (name) =>
        pools.set(name, await TestPool.create(kube, name, custom[name])),
      ),
    );

    for (const name of ['idle', 'gone', 'baked-dead', 'stranded', LONG]) await pool(name).loseToken();
    await pool('expired').expireIn(-MINUTE);
    await pool('expiring').expireIn(10 * MINUTE);
    await pool('doubled').expireIn(-MINUTE);
    await kube.create(Secrets, make.tokenSecret(make.newToken(), Date.now() + 60 * MINUTE, 'doubled'));
    const stale = make.newToken();
    site().secrets.add(stale.slice(7));
    await kube.patch(Secrets, pool('mismatched').kubeconfigKey, {
      data: secretData({ kubeconfig: make.kubeconfigWith(stale) }),
    });
    await kube.patch(OsProfiles, edited.metadata, { spec: { version: 'v1.1.0' } });

    for (const name of ['healthy', 'gone', 'expired', 'expiring', 'doubled', 'baked-dead', LONG])
      await pool(name).addMachine();
    await pool('idle').addMachine('old', { nodeRef: { name: 'idle-old' } });
    await pool('stranded').addMachine('joined', { nodeRef: { name: 'stranded-joined' } });
    await pool('stranded').addMachine('late', { addresses: [{ type: 'InternalIP', address: '192.0.2.7' }] });
    await pool('stranded').addMachine('lost');
    await kube.create(Nodes, {
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name: 'host-7', labels: { 'machine-controller/owned-by': 'an-earlier-machine' } },
      status: { addresses: [{ type: 'InternalIP', address: '192.0.2.7' }] },
    });
    before = await standing();
  });

  test('an account that can only read gets an answer for each pool, and the API server agrees', async () => {
    const { exitCode, stdout } = await site().report('-o', 'json');
    const { items } = JSON.parse(stdout);
    const answers = items.map(({ name, verdict, findings }) => [
      name,
      [verdict, ...findings.map(({ reason }) => reason)],
    ]);
    expect(Object.fromEntries(answers)).toEqual({
      healthy: ['canJoin'],
      idle: ['idle'],
      gone: ['cannotJoin'],
      expired: ['cannotJoin'],
      expiring: ['canJoin'],
      mismatched: ['cannotJoin', 'TokenMismatch'],
      doubled: ['cannotJoin', 'DuplicateTokens'],
      stranded: ['cannotJoin'],
      [LONG]: ['cannotJoin'],
      'baked-alive': ['canJoin', 'TokenBaked', 'ProfileOutdated'],
      'baked-dead': ['cannotJoin', 'TokenBaked', 'ProfileOutdated'],
      outdated: ['canJoin', 'ConfigOutdated'],
    });
    expect(exitCode).toBe(1);
    for (const { name, verdict, token } of items) {
      expect(token.id, name).toBe((await pool(name).nodeToken())?.slice(0, 6));
      await until(async () => expect(await pool(name).nodeIsAccepted(), name).toBe(verdict === 'canJoin'));
    }
  });

  test('healing makes the API server accept a token that had gone, had expired or was not the labelled one', async () => {
    const kept = await each((one) => one.labelled(), ['expired', 'mismatched']);
    await site().grant('heal');
    healer = await site().heal('--join-timeout', '1s');
    for (const name of ['gone', 'expired', 'mismatched', 'stranded', LONG]) {
      await accepted(name);
      await warned(name, 'Recovered');
      expect(await pool(name).labelled(), name).toHaveLength(1);
    }
    for (const [name, [token]] of Object.entries(kept))
      expect((await pool(name).labelled())[0]?.metadata.uid, name).toBe(token?.metadata.uid);
    expect(await pool('mismatched').events()).toEqual(['Recovered', 'ResetKubeconfig']);
  });

  test('a token that is about to expire is renewed for the Machine that waits, which is kept', async () => {
    await warned('expiring', 'Recovered');
    const [token] = await pool('expiring').labelled();
    expect(Date.parse(secretText(token, 'expiration') ?? '')).toBeGreaterThan(Date.now() + 30 * MINUTE);
    expect((await pool('expiring').deployment())?.metadata.labels).not.toHaveProperty([
      'quorate.dev/token-repaired-at',
    ]);
    expect(await pool('expiring').machines()).toEqual(['expiring-new']);
  });

  test('a Machine that never joined is deleted after the repair, and one that may have a Node is not', async () => {
    await warned('stranded', 'MachineKept');
    expect(await pool('stranded').machines()).toEqual(['stranded-joined', 'stranded-late']);
  });

  test('what no safe step cures is left as it is, with a warning', async () => {
    await warned('doubled', 'NeedsAttention');
    await warned('baked-dead', 'TokenBaked');
    await warned('baked-alive', 'TokenBaked');
    await warned('outdated', 'ConfigOutdated');
    expect(await each((one) => one.nodeIsAccepted(), ['doubled', 'baked-dead'])).toEqual({
      doubled: false,
      'baked-dead': false,
    });
    expect(await each((one) => one.machines(), ['doubled', 'baked-dead'])).toEqual({
      doubled: ['doubled-new'],
      'baked-dead': ['baked-dead-new'],
    });
    expect(await healer.log()).toContain('--revive-inline-tokens');
    expect(await healer.stop()).toBe(0);
  });

  test('a baked token is revived when that is asked for, briefly and without the label', async () => {
    await site().grant('revive');
    healer = await site().heal('--revive-inline-tokens');
    await accepted('baked-dead');
    await warned('baked-dead', 'ReviveToken');
    const name = `bootstrap-token-${(await pool('baked-dead').nodeToken())?.slice(0, 6)}`;
    const revived = await site().kube.get(Secrets, { namespace: 'kube-system', name });
    expect(revived?.metadata.labels).toBeUndefined();
    expect(Date.parse(secretText(revived, 'expiration') ?? '')).toBeLessThanOrEqual(Date.now() + 30 * MINUTE);
    expect(await healer.stop()).toBe(0);
  });

  test('no pool was rolled or rebuilt, no profile changed, and pools that needed nothing were not written to', async () => {
    expect(await standing()).toEqual(before);
    expect(await each((one) => one.events(), ['healthy', 'idle'])).toEqual({ healthy: [], idle: [] });
  });

  test('an idle pool gets its token from OSM alone when it grows', async () => {
    await pool('idle').grow();
    await accepted('idle');
  });

  test("no token's secret is in any output, log, Event or workflow history", async () => {
    const { secrets, said, kube } = site();
    const histories = await Promise.all(
      (await site().workflows()).map(async (run) => readable(await run.fetchHistory())),
    );
    const all = [...said, ...histories, JSON.stringify(await kube.list(Events))].join('\n');
    expect(histories.join()).toContain('joinGuardReviveToken');
    expect(secrets.size).toBeGreaterThan(pools.size);
    expect([...secrets].filter((secret) => all.includes(secret) || all.includes(btoa(secret)))).toEqual([]);
  });
}
