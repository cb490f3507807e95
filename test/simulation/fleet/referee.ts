import { durationMs } from '../../../src/api/duration.js';
import { isDeleting } from '../../../src/api/objects.js';
import { SECOND } from '../clock.js';
import { revisionOf } from '../world/manifests.js';
import type { World } from '../world/world.js';
import type { Fleet, Site } from './fleet.js';

/** Records keep whole seconds, and a step lands a moment after its reads. */
const SLACK_MS = 2 * SECOND;
/** A soak counts from the start of the observation that first finds it healthy, whose reads may be slow. */
const SLOW_READ_MS = 10 * SECOND;
/** A hold reaches other control planes through the policy's workflow. */
const RELAY_MS = 20 * SECOND;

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
  private readonly heldSince = new Map<Site, number>();
  private wanted?: (world: World) => object;

  constructor(private readonly fleet: Fleet) {
    for (const site of fleet.sites)
      site.world.management.onChange(({ kind, metadata }) => {
        if (kind === 'Machine') this.onMachine(site);
        if (kind !== site.world.plane?.kind) return;
        if (metadata.annotations?.['quorate.dev/hold'] === undefined) this.heldSince.delete(site);
        else if (!this.heldSince.has(site)) this.heldSince.set(site, fleet.clock.now);
      });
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

  /** By what was merged, which may not have reached its spec yet. */
  isCurrent(site: Site): boolean {
    const { world } = site;
    const revision = revisionOf({ ...world.plane, spec: { ...world.plane.spec, ...this.wanted?.(world) } });
    return (
      !this.busy.has(site) && world.machines.every(({ metadata }) => world.madeFrom.get(metadata.name) === revision)
    );
  }

  private onMachine(site: Site): void {
    const { machines, plane } = site.world;
    if (this.repairing.has(site)) return;
    // A Machine that replaces one which went first is the same one in hand, until it has joined.
    const atRest = machines.length === 3 && machines.every((one) => !isDeleting(one) && one.status?.nodeRef);
    if (!atRest && !this.busy.has(site)) this.onBegin(site);
    if (!atRest || !this.busy.delete(site)) return;
    // A newcomer that failed and was taken away has left nothing to soak.
    const newest = Math.max(...machines.map(({ metadata }) => Date.parse(metadata.creationTimestamp)));
    if (newest + SLACK_MS >= this.begun.findLast((one) => one.site === site).at)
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

    if (this.unpaced.has(site)) return;
    const selects = ({ matchLabels = {} } = {}, one: Site = site) =>
      Object.entries(matchLabels).every(([key, value]) => one.world.plane.metadata.labels[key] === value);
    check('policy', policy !== undefined && selects(spec.selector));
    for (const { name, selector, optional } of waves.slice(0, site.wave))
      check(`empty wave (${name})`, optional || sites.some((one) => selects(selector, one)));
    for (const [other, since] of this.heldSince)
      check(`hold (${other.name})`, other.wave >= site.wave || clock.now < Math.max(since, upSince) + RELAY_MS);
    check('limit', this.busy.size <= maxConcurrent);
    const neighbours = [...this.busy].filter(({ labels }) => labels.site === site.labels.site);
    check('limit for each site', neighbours.length <= (maxConcurrentPerLabel?.site ?? Infinity));
    check('hold', site.world.plane.metadata.annotations?.['quorate.dev/hold'] === undefined);
    check('soak', first || !sameChange || restedFor(site, soak));
    check('window', !windows || [0, SLACK_MS].some((ago) => isOpen(windows[0], clock.now - ago)));
    if (!landed) return;
    check('gate', !gates || this.backedUp.has(site));
    check('approval', !waves[site.wave]?.approval || this.approved.has(site.wave));
    for (const other of sites.filter((one) => one.wave < site.wave && !this.excused.has(one)))
      check(`wave order (${other.name})`, this.isCurrent(other) && restedFor(other, waves[other.wave].soak ?? '0'));
  }
}

/** For a window of every day. */
function isOpen({ start, end, timeZone }, at: number): boolean {
  const time = new Date(at).toLocaleTimeString('en-GB', { timeZone, hour: '2-digit', minute: '2-digit' });
  return start < end ? start <= time && time < end : start <= time || time < end;
}
