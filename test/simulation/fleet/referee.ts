import { Clusters } from '../../../src/api/cluster.js';
import { durationMs } from '../../../src/api/duration.js';
import { isDeleting } from '../../../src/api/objects.js';
import type { WaveDecision } from '../../../src/api/rollout-approval.js';
import { SECOND } from '../clock.js';
import { isHandedToCore } from '../update-invariants.js';
import { CLUSTER, revisionOf } from '../world/manifests.js';
import type { World } from '../world/world.js';
import type { Fleet, Site } from './fleet.js';
import type { Holdable } from './operator.js';

/** Records keep whole seconds, and a step lands a moment after its reads. */
const SLACK_MS = 2 * SECOND;
/** A soak counts from the start of the observation that first finds it healthy, whose reads may be slow. */
const SLOW_READ_MS = 10 * SECOND;
/** A hold, a decision or a Cluster's status reaches other control planes through the policy's workflow. */
const RELAY_MS = 20 * SECOND;
const [AUDIT, BY_HAND] = ['quorate.dev/audit', 'by hand'];

/** Holds each Machine that a rollout begins against the policy, by the worlds' true state. It shares no code with the planners. */
export class Referee {
  violation?: string;
  readonly approved = new Set<number>();
  readonly backedUp = new Set<Site>();
  /** Their Machines change for other reasons, which no policy governs. */
  readonly repairing = new Set<Site>();
  /** Later waves need not wait for these. */
  readonly excused = new Set<Site>();
  /** A person has let these go on without a policy. */
  readonly unpaced = new Set<Site>();
  readonly begun: { site: Site; at: number }[] = [];
  mostAtOnce = 0;
  private readonly busy = new Set<Site>();
  private readonly restedAt = new Map<Site, { at: number; revision: string }>();
  /** Since when each hold stands, by its name or by who placed it. */
  private readonly holds = new Map<Holdable, Map<string, number>>();
  /** The generation that a person has let go. */
  private readonly overrides = new Map<Site, number>();
  /** Their current Machine was begun under an override, and so had no turn. */
  private readonly outOfTurn = new Set<Site>();
  private readonly revokedAt = new Map<number, number>();
  private readonly gates = new Map<number, { open: boolean; at: number; specs: string }>();
  /** The times in which a site's workers and topology were well. The last may not have ended. */
  private readonly wellTimes = new Map<Site, { from: number; to: number }[]>();
  private readonly known = new Set<string>();
  private wanted?: (world: World) => object;

  constructor(private readonly fleet: Fleet) {
    for (const site of fleet.sites) {
      for (const { metadata } of site.world.machines) this.known.add(`${site.name}/${metadata.name}`);
      site.world.management.onChange(({ kind, metadata }, before) => {
        if (kind === 'Machine') this.onMachine(site, metadata.name);
        if (kind !== site.world.plane?.kind) return;
        // The command writes its entry to the trail with the annotation, and has told the referee itself.
        const [was, is] = [before?.metadata, metadata].map((one) => one?.annotations?.['quorate.dev/hold']);
        const byHand = !before || before.metadata.annotations?.[AUDIT] === metadata.annotations?.[AUDIT];
        if (is === undefined) this.onResume(site, BY_HAND);
        else if (was === undefined && byHand) this.onHold(site, BY_HAND);
      });
      this.wellTimes.set(site, [{ from: 0, to: Infinity }]);
      if (site.workers) site.workers.onChange = () => this.onWorkers(site);
    }
  }

  fail(rule: string, what: string): void {
    this.violation ??= `${new Date(this.fleet.clock.now).toISOString()} ${rule}: ${what}`;
    this.fleet.clock.halt();
  }

  onMerge(wanted: (world: World) => object): void {
    this.wanted = wanted;
    this.approved.clear();
    this.backedUp.clear();
  }

  onHold(target: Holdable, name: string): void {
    const holds = this.holds.get(target) ?? new Map();
    if (holds.has(name)) return;
    this.holds.set(target, holds.set(name, this.fleet.clock.now));
    const ended = [...this.overrides.keys()].filter((site) => target === 'policy' || target === site);
    for (const site of ended) this.overrides.delete(site);
  }

  onResume(target: Holdable, name: string): void {
    this.holds.get(target)?.delete(name);
  }

  onOverride(site: Site): void {
    this.overrides.set(site, site.world.plane.metadata.generation);
  }

  onDecision(action: WaveDecision['action'], wave: number): void {
    const at = this.fleet.clock.now;
    if (action === 'approve') this.approved.add(wave);
    else if (action !== 'revoke') this.gates.set(wave, { open: action === 'openGate', at, specs: this.specsIn(wave) });
    else if (this.approved.delete(wave)) this.revokedAt.set(wave, at);
  }

  /** By what was merged, which may not have reached its spec yet. */
  isCurrent(site: Site): boolean {
    const { world } = site;
    const revision = revisionOf({ ...world.plane, spec: { ...world.plane.spec, ...this.wanted?.(world) } });
    return (
      !this.busy.has(site) && world.machines.every(({ metadata }) => world.madeFrom.get(metadata.name) === revision)
    );
  }

  private specsIn(wave: number): string {
    return String(this.fleet.inWave(wave).map(({ name, world }) => `${name} ${world.plane.metadata.generation}`));
  }

  private heldSince(target: Holdable): number {
    return Math.min(...(this.holds.get(target)?.values() ?? []));
  }

  private isOverridden(site: Site): boolean {
    return this.overrides.get(site) === site.world.plane.metadata.generation;
  }

  private onWorkers(site: Site): void {
    const [times, { now }] = [this.wellTimes.get(site), this.fleet.clock];
    const last = times.at(-1);
    if (site.workers.areWell === (last.to === Infinity)) return;
    if (last.to === Infinity) last.to = now;
    else times.push({ from: now, to: Infinity });
  }

  /** They have been well for a whole soak since its last Machine came. */
  private workersHaveSoaked(site: Site, ms: number): boolean {
    const [restedAt, { now }] = [this.restedAt.get(site)?.at ?? 0, this.fleet.clock];
    return this.wellTimes
      .get(site)
      .some(({ from, to }) => Math.max(from, restedAt) + ms <= Math.min(to, now) + RELAY_MS);
  }

  /** Invariant 17. */
  private onRepair(site: Site, name: string): void {
    const versions = site.world.machines.map(({ spec }) => spec.version);
    const { version } = site.world.machines.find(({ metadata }) => metadata.name === name).spec;
    const novel = versions.indexOf(version) === versions.lastIndexOf(version);
    if (novel && !this.isOverridden(site) && !this.unpaced.has(site))
      this.fail('17 (a repair)', `${site.name} began a Machine of ${version}, which has not been allowed`);
  }

  private onMachine(site: Site, name: string): void {
    const { machines, plane } = site.world;
    const isNew = !this.known.has(`${site.name}/${name}`);
    this.known.add(`${site.name}/${name}`);
    if (isNew && this.repairing.has(site)) this.onRepair(site, name);
    if (this.repairing.has(site)) return;
    // A Machine that replaces one which went first is the same one in hand, until it has joined.
    const atRest =
      machines.length === 3 && machines.every((one) => !isDeleting(one) && one.status?.nodeRef && !isHandedToCore(one));
    if (!atRest && !this.busy.has(site)) this.onBegin(site);
    if (!atRest || !this.busy.delete(site)) return;
    // A newcomer that failed and was taken away has left nothing to soak.
    const newest = Math.max(...machines.map(({ metadata }) => Date.parse(metadata.creationTimestamp)));
    if (site.world.updatesBegun.size > 0 || newest + SLACK_MS >= this.begun.findLast((one) => one.site === site).at)
      this.restedAt.set(site, { at: this.fleet.clock.now, revision: revisionOf(plane) });
  }

  private onBegin(site: Site): void {
    const { clock, policy, sites, spec, upSince } = this.fleet;
    const { maxConcurrent = 1, maxConcurrentPerLabel, soak = '0', waves = [], windows, gates } = spec;
    const check = (rule: string, holds: boolean) => holds || this.fail(rule, `${site.name} began a Machine`);
    const restedFor = (one: Site, duration: string) =>
      (this.restedAt.get(one)?.at ?? 0) + durationMs(duration) <= clock.now + SLOW_READ_MS;
    const first = !this.begun.some((one) => one.site === site);
    const sameChange = this.restedAt.get(site)?.revision === revisionOf(site.world.plane);
    // Whatever was merged last, a rollout that had begun may go on until that reaches it.
    const landed =
      revisionOf({ ...site.world.plane, spec: { ...site.world.plane.spec, ...this.wanted(site.world) } }) ===
      revisionOf(site.world.plane);
    this.busy.add(site);
    this.begun.push({ site, at: clock.now });
    this.mostAtOnce = Math.max(this.mostAtOnce, this.busy.size);

    this.outOfTurn.delete(site);
    if (this.isOverridden(site)) this.outOfTurn.add(site);
    if (this.unpaced.has(site) || this.outOfTurn.has(site)) return;
    const isNews = (at: number) => clock.now < Math.max(at, upSince) + RELAY_MS;
    check('policy', policy !== undefined && selects(spec, site));
    for (const wave of waves.slice(0, site.wave))
      check(`empty wave (${wave.name})`, wave.optional || sites.some((one) => selects(wave, one)));
    const earlier = sites.filter((one) => one.wave < site.wave);
    for (const other of earlier) check(`hold (${other.name})`, isNews(this.heldSince(other)));
    const turns = [...this.busy].filter((one) => !this.outOfTurn.has(one) && !this.unpaced.has(one));
    check('limit', turns.length <= maxConcurrent);
    const neighbours = turns.filter(({ labels }) => labels.site === site.labels.site);
    check('limit for each site', neighbours.length <= (maxConcurrentPerLabel?.site ?? Infinity));
    check('hold', this.heldSince(site) === Infinity);
    check('hold on the policy', clock.now < this.heldSince('policy') + SLACK_MS);
    for (const [wave, { open, at, specs }] of this.gates)
      check(
        `failed gate (${waves[wave].name})`,
        open || wave >= site.wave || specs !== this.specsIn(wave) || isNews(at),
      );
    check('soak', first || !sameChange || restedFor(site, soak));
    check('window', !windows || [0, SLACK_MS].some((ago) => isOpen(windows[0], clock.now - ago)));
    if (!landed) return;
    check('gate', !gates || this.backedUp.has(site));
    const approved = this.approved.has(site.wave) || clock.now < this.revokedAt.get(site.wave) + RELAY_MS;
    check('approval', !waves[site.wave]?.approval || approved);
    for (const other of earlier.filter((one) => !this.excused.has(one))) {
      const { soak: proof = '0' } = waves[other.wave];
      check(`wave order (${other.name})`, this.isCurrent(other) && restedFor(other, proof));
      check(`workers' soak (${other.name})`, this.workersHaveSoaked(other, durationMs(proof)));
      check(`workers (${other.name})`, sameChange || isNews(this.wellTimes.get(other).at(-1).to));
    }
    for (const [wave, { name, gate }] of waves.slice(0, site.wave).entries()) {
      const { open, at, specs } = this.gates.get(wave) ?? {};
      const wasOpen = specs === this.specsIn(wave) && (open || isNews(at));
      check(`gate of wave ${name}`, !gate || sameChange || wasOpen);
    }
  }
}

function selects({ selector, clusterSelector }: Partial<Fleet['spec']>, { world }: Site): boolean {
  const matches = ({ matchLabels = {} } = {}, { metadata }) =>
    Object.entries(matchLabels).every(([key, value]) => metadata.labels?.[key] === value);
  return matches(selector, world.plane) && matches(clusterSelector, world.management.get(Clusters, CLUSTER));
}

/** For a window of every day. */
function isOpen({ start, end, timeZone }, at: number): boolean {
  const time = new Date(at).toLocaleTimeString('en-GB', { timeZone, hour: '2-digit', minute: '2-digit' });
  return start < end ? start <= time && time < end : start <= time || time < end;
}
