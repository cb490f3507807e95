import { rounded } from '../meter.js';
import { activitiesAt, perMachine, requestsTo } from '../requests.js';
import { startSide, withControllers } from './controllers.js';
import { type Cost, costMeter } from './cost.js';
import { passes } from './metrics.js';
import type { Side } from './options.js';
import { REPLICAS } from './planes.js';
import { awaitFirstReconcile, awaitQuiet, type Quiet, sum } from './quiet.js';
import { bySide, median, planesFor, progress, type Scenario, turns } from './rounds.js';
import type { Site } from './site.js';
import { OTHER_WAITS, OWN_WAITS, type Upgrade, upgrade, type Wait } from './upgrade.js';

interface Round extends Cost {
  side: Side;
  /** Until the last control plane is done. */
  seconds: number;
  medianPlaneSeconds: number;
  /** These three are means over the control planes. */
  inControllerSeconds: number;
  controllerWaits: Record<string, number>;
  otherWaits: Record<string, number>;
  passes: number;
  activitiesPerMachine?: Record<string, number>;
  /** To the management cluster, from all controllers. */
  requestsPerMachine: Record<string, number>;
  quiet: Quiet;
  slowest?: Upgrade['waits'];
}

const HEADLINES = [
  'seconds',
  'medianPlaneSeconds',
  'inControllerSeconds',
  'controllerCpuSeconds',
  'controllerRssMb',
] as const;

export const upgradeOne: Scenario = (site, options, save) => upgradeMany(site, { ...options, planes: 1 }, save);

export const upgradeMany: Scenario = async (site, options, save) => {
  const names = await planesFor(site, options, options.planes);
  const rounds: Round[] = [];
  for (const { round, side } of turns(options)) {
    const result = await upgradeAll(site, side, names);
    rounds.push(result);
    save({ planes: names.length, ...bySide(rounds, (own) => ({ median: mediansOf(own) })) });
    const { seconds, inControllerSeconds, controllerWaits, controllerCpuSeconds } = result;
    const own = `${inControllerSeconds} s in the controller ${JSON.stringify(controllerWaits)}`;
    progress(`round ${round + 1}, ${side}: ${seconds} s, ${own}, ${controllerCpuSeconds} s of its CPU`);
  }
};

function upgradeAll(site: Site, side: Side, names: string[]): Promise<Round> {
  return withControllers(async (start) => {
    const controllers = await startSide(site, side, start);
    const active = controllers.quorate ?? controllers.kcpManager;
    await awaitFirstReconcile([active], site.planes.names.length);
    const quiet = await awaitQuiet(site, Object.values(controllers));

    const passesBefore = await passes(active);
    const counts = (): Promise<[Record<string, number>, Record<string, number>]> =>
      Promise.all([activitiesAt(active.metricsUrl), requestsTo(site.management.client)]);
    const [activitiesBefore, requestsBefore] = await counts();
    const [began, spent] = [performance.now(), costMeter(site, controllers)];
    const upgrades = await Promise.all(names.map((name) => upgrade(site, name)));
    const [seconds, cost] = [rounded((performance.now() - began) / 1000, 2), spent()];
    if (controllers.quorate && (await passes(controllers.kcpManager)))
      throw new Error("upstream's controller has acted in a round of Quorate's");

    const [[activities, requests], machines] = [await counts(), names.length * REPLICAS];
    const controllerWaits = meanWaits(upgrades, OWN_WAITS);
    return {
      side,
      seconds,
      medianPlaneSeconds: median(upgrades.map(({ seconds }) => seconds)),
      inControllerSeconds: rounded(sum(Object.values(controllerWaits)), 2),
      controllerWaits,
      otherWaits: meanWaits(upgrades, OTHER_WAITS),
      passes: (await passes(active)) - passesBefore,
      activitiesPerMachine: controllers.quorate && perMachine(activitiesBefore, activities, machines),
      requestsPerMachine: perMachine(requestsBefore, requests, machines),
      ...cost,
      quiet,
      slowest: upgrades.toSorted((a, b) => b.seconds - a.seconds)[0]?.waits,
    };
  });
}

function meanWaits(upgrades: Upgrade[], kinds: readonly Wait[]): Record<string, number> {
  const waits = upgrades.flatMap(({ waits }) => waits);
  const spentIn = (kind: Wait): number => sum(waits.filter(({ wait }) => wait === kind).map(({ seconds }) => seconds));
  return Object.fromEntries(kinds.map((kind) => [kind, rounded(spentIn(kind) / upgrades.length, 2)]));
}

function mediansOf(rounds: Round[]): Record<string, number> {
  return Object.fromEntries(HEADLINES.map((name) => [name, median(rounds.map((round) => round[name]))]));
}
