import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { LOOPBACK } from '../../src/local/stack/ports.js';
import { rounded } from '../meter.js';
import { type Controller, startQuorate, startUpstream, startWebhooks, withControllers } from './controllers.js';
import type { Side } from './options.js';
import { awaitFirstReconcile, awaitQuiet } from './quiet.js';
import { bySide, median, planesFor, progress, type Scenario, turns } from './rounds.js';
import type { Site } from './site.js';
import { OWN_WAITS, upgrade, type Wait } from './upgrade.js';

/** The process dies when one of these moves is due, and for Quorate while it has the step in hand. */
const MOMENTS: Wait[] = ['delete', 'release', 'nextCreate'];
const WITHIN_MS = 100;
const STEPS = ['createMachine', 'deleteMachine', 'removeMember', 'releaseMachine'];

/** Upstream elects a leader only where it finds a pod's namespace file, so it gets one in a mount namespace. */
const AS_A_POD = [
  ...['unshare', '--mount', 'sh', '-ec'],
  'mount -t tmpfs none /run; d=/run/secrets/kubernetes.io/serviceaccount; mkdir -p $d; printf default >$d/namespace; exec "$@"',
  'sh',
];

interface Round {
  side: Side;
  killedIn: Wait;
  /** The longest that a move of the controller's was due after the kill. A step in flight may hide the first. */
  seconds: number;
  upgradeSeconds: number;
}

export const failover: Scenario = async (site, options, save) => {
  const [name = ''] = await planesFor(site, options, 1);
  const rounds: Round[] = [];
  for (const { round, side } of turns(options)) {
    const result = await killMidway(site, side, name, MOMENTS[round % MOMENTS.length] ?? 'delete');
    rounds.push(result);
    save(
      bySide(rounds, (own) => {
        const times = own.map(({ seconds }) => seconds);
        return { medianSeconds: median(times), worstSeconds: Math.max(...times) };
      }),
    );
    progress(`round ${round + 1}, ${side}: ${result.seconds} s after a kill in ${result.killedIn}`);
  }
};

function killMidway(site: Site, side: Side, name: string, killedIn: Wait): Promise<Round> {
  return withControllers(async (start) => {
    // Admission stays up on both sides, as it would behind a Service.
    await start(startWebhooks(site));
    // The first holds upstream's lease.
    const active = await start(startReplica(site, side, 0));
    await awaitFirstReconcile([active], site.planes.names.length);
    const replicas = [active, await start(startReplica(site, side, 1))];
    await awaitQuiet(site, replicas);

    let killing: Promise<number> | undefined;
    const kill = async (): Promise<number> => {
      const victim = side === 'quorate' ? await holderOfStep(site, name, replicas) : active;
      await sleep(Math.random() * WITHIN_MS);
      const at = performance.now();
      process.kill(victim.pid, 'SIGKILL');
      await victim.stop();
      return at;
    };
    let clock = performance.now();
    const { seconds, waits } = await upgrade(site, name, (wait) => {
      if (wait === killedIn) killing ??= kill();
    });
    const killedAt = await killing;
    if (killedAt === undefined) throw new Error(`the upgrade had no ${killedIn}`);
    const stalls = waits.map(({ wait, seconds }) => {
      clock += seconds * 1000;
      return OWN_WAITS.some((own) => own === wait) ? Math.min(seconds, (clock - killedAt) / 1000) : 0;
    });
    return { side, killedIn, seconds: rounded(Math.max(...stalls), 2), upgradeSeconds: seconds };
  });
}

function startReplica(site: Site, side: Side, index: number): Promise<Controller> {
  if (side === 'quorate') return startQuorate(site, '--all');
  const ports = { 'webhook-port': 9600 + index, 'health-addr': `${LOOPBACK}:${9700 + index}` };
  return startUpstream(site, { settings: { 'leader-elect': true, ...ports }, through: AS_A_POD });
}

/** Both of Quorate's replicas take steps, so Temporal is asked which one has just begun one. */
async function holderOfStep(site: Site, name: string, replicas: Controller[]): Promise<Controller> {
  const connection = await Connection.connect({ address: site.temporalAddress });
  try {
    const { workflow } = new Client({ connection });
    const query = `WorkflowId STARTS_WITH "controlPlane/${name}/" and TaskQueue STARTS_WITH "quorate-all"`;
    for await (const { workflowId } of workflow.list({ query }))
      for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(5)) {
        const [step] = (await workflow.getHandle(workflowId).describe()).raw.pendingActivities ?? [];
        const holder = replicas.find(({ pid }) => step?.lastWorkerIdentity?.startsWith(`${pid}@`));
        if (holder && STEPS.includes(step?.activityType?.name ?? '')) return holder;
      }
    throw new Error(`no step of ${name} was seen`);
  } finally {
    await connection.close();
  }
}
