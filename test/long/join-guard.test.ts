// KubeOne's CRDs on a real API server, which judges every token. A double plays operating-system-manager.
import { existsSync } from 'node:fs';
import { pino } from 'pino';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { guardActivities } from '../../activities/join-guard/guard.js';
import type { Ports } from '../../activities/ports.js';
import { KubeOneDeployments } from '../../src/api/kubeone.js';
import { refOf } from '../../src/api/objects.js';
import { joinGuardRole } from '../../workers/roles/join-guard.js';
import { deployment } from '../support/kubeone/objects.js';
import { startOsmDouble } from '../support/kubeone/osm-double.js';
import { TestPool } from '../support/kubeone/pool.js';
import { KUBEONE_CRDS, type KubeOneSite, startKubeOneSite } from '../support/kubeone/site.js';
import { joinGuardStories } from '../support/kubeone/stories.js';
import { until } from '../support/workload/server.js';

const policy = { reviveInline: false, joinTimeoutMs: 600_000, settleMs: 0, gapMs: 1_000 };

describe.skipIf(!existsSync(KUBEONE_CRDS))('the join guard in a KubeOne cluster', () => {
  let site: KubeOneSite;
  let osm: Awaited<ReturnType<typeof startOsmDouble>>;
  beforeAll(async () => {
    site = await startKubeOneSite();
    osm = await startOsmDouble(site.kube);
  });
  afterAll(() => osm?.stop().finally(() => site.stop()) ?? site?.stop());

  joinGuardStories(() => site);

  test("pools that can join make the command succeed, and other people's text cannot steer the terminal", async () => {
    const annotations = { 'k8c.io/operating-system-profile': 'x\u001b[2Jy' };
    await site.kube.patch(
      KubeOneDeployments,
      { namespace: 'kube-system', name: 'healthy' },
      { metadata: { annotations } },
    );
    const { exitCode, stdout } = await site.report('-n', 'kube-system', '-l', 'workerset=healthy');
    expect(stdout.replace(/Token \w+ is good until \S+/, 'TOKEN').split('\n')).toEqual([
      'MachineDeployment kube-system/healthy: can join. TOKEN',
      '  Waiting: healthy-new',
      '  ProfileMissing: OSM stops at profile x\\u{1b}[2Jy, which is missing. Restore it.',
    ]);
    expect(exitCode).toBe(0);
  });

  test('a pool whose Secrets may not be read is unknown, and fails the command', async () => {
    await site.kubectl(['delete', 'rolebinding', '-n', 'cloud-init-settings', 'quorate-join-guard']);
    const { exitCode, stdout } = await site.report('-l', 'workerset=idle', '-o', 'yaml');
    expect(parse(stdout).items).toMatchObject([{ verdict: 'unknown', summary: expect.stringContaining('forbidden') }]);
    expect(exitCode).toBe(1);
  });

  test('a step that is asked for but not due writes nothing', async () => {
    const activities = guardActivities(
      { management: site.kube, now: Date.now } as Ports,
      policy,
      pino({ enabled: false }),
    );
    const pool = await TestPool.create(site.kube, 'asked');
    await pool.addMachine();
    const before = await pool.deployment();
    const ref = refOf(before ?? deployment('asked'));
    for (const step of ['Nudge', 'ResetKubeconfig', 'ReviveToken', 'DeleteMachine'] as const)
      expect((await activities[`joinGuard${step}`](ref, { troubleSince: 1, goodSince: 1 })).step).toBeUndefined();
    expect([await pool.deployment(), await pool.machines(), await pool.events()]).toEqual([before, ['asked-new'], []]);
    expect(await activities.joinGuardNudge({ ...ref, uid: 'a-namesake' }, {})).toMatchObject({ gone: true });
  });

  test('with OSM down it stops after three nudges and says so, sees OSM come back, and ends with the pool', async () => {
    const pool = await TestPool.create(site.kube, 'ignored');
    await osm.stop();
    const lines: string[] = [];
    site.serve([joinGuardRole(policy, pino({}, { write: (line) => lines.push(line) }))], 'unanswered');
    const uid = (await pool.deployment())?.metadata.uid;
    const workflow = await until(async () => {
      const [run] = (await site.workflows()).filter(({ workflowId }) => workflowId.includes(`${uid}@unanswered`));
      if (!run) throw new Error('it has not started');
      return run;
    });
    const details = async () =>
      (await workflow.query<{ currentDetails: string }>('__temporal_workflow_metadata')).currentDetails;

    await pool.loseToken();
    await until(async () => expect(await details()).toContain('No Machine waits'));
    await pool.addMachine();
    await until(async () => expect(await details()).toContain('OSM has not answered 3 nudges'));
    expect(await pool.events()).toEqual(['Nudge', 'Nudge', 'Nudge', 'OsmNotResponding']);
    expect(lines.filter((line) => line.includes('OsmNotResponding'))).toHaveLength(1);
    expect([await pool.labelled(), await pool.machines()]).toEqual([[], ['ignored-new']]);

    osm = await startOsmDouble(site.kube);
    await until(async () => expect(await pool.events()).toContain('Recovered'));
    await until(async () => expect(await pool.nodeIsAccepted()).toBe(true));
    await pool.delete();
    await workflow.result();
  });
});
