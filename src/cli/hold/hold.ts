import { Readable } from 'node:stream';
import { resumeWithoutPolicy, underPolicies } from '../../../activities/pacing/requests.js';
import { causeOf } from '../../api/cause.js';
import type { ControlPlane } from '../../api/control-plane.js';
import type { KubeObject } from '../../api/meta.js';
import { MachineDeployments } from '../../api/pool.js';
import { isA } from '../../api/resource.js';
import { RolloutPolicies } from '../../api/rollout-policy.js';
import { holdReasonFault } from '../../api/temporal/pacing-messages.js';
import type { Hold } from '../../api/temporal/standing.js';
import { listed } from '../../api/text.js';
import { amend } from '../../clients/kube/amend.js';
import type { Kube } from '../../clients/kube/kube.js';
import { distroOf } from '../../control-plane/distros/distros.js';
import { quorateHasBegun } from '../../control-plane/handover/takeover.js';
import { signed } from '../../objects/audit.js';
import { conditionOf, isTrue } from '../../objects/conditions.js';
import { HOLD_NAME, holdKeys, holdsOf, holdTitle, lifting, placing, resumeCommand } from '../../objects/hold.js';
import { progressOf } from '../../rollout-policy/turn.js';
import { InputError } from '../input-error.js';
import { type KubeOptions, withManagementToChange } from '../management.js';
import { type OutputOptions, print, printLines, printWarning } from '../output.js';
import { checkReason, sign } from '../signature.js';
import { checkTargets, type Holdable, resourceFor, type TargetOptions, targetsOf, titleOf } from './targets.js';

const AT_ONCE = 16;

interface Options extends KubeOptions, OutputOptions, TargetOptions {
  name?: string;
  reason?: string;
  allHolds?: boolean;
  withoutPolicy?: boolean;
}

/** `object` is as it stands afterwards. */
interface Result {
  object: KubeObject;
  written: boolean;
  sentence: string;
}

export async function holdCommand(names: string[], options: Options & { reason: string }): Promise<void> {
  const { name, reason } = options;
  const fault = holdReasonFault(reason);
  if (fault) throw new InputError(fault);
  await forEach(names, options, withoutForeignPools, async (kube, target, by) => {
    const done = await amend(kube, resourceFor(target), target, (latest) =>
      placing(latest, { name, reason, by }, Date.now()),
    );
    if (done.replaced)
      printWarning(
        `quorate: on ${titleOf(target)}, this replaces the ${phraseOf(done.replaced)}. With another --name, both stand.`,
      );
    const effect = isA(RolloutPolicies, target)
      ? 'is paused. Each current Machine is finished, and no rollout under it begins another.'
      : isA(MachineDeployments, target)
        ? 'is held. Its rollout replaces no further Machine.'
        : 'is held. The current Machine is finished, and no rollout begins another, here or in later waves.';
    const beside = done.name === name ? '' : ` Somebody else holds it too, so yours has the name ${done.name}.`;
    return { object: done.object, written: done.annotations !== undefined, sentence: effect + beside };
  });
}

export async function liftCommand(names: string[], options: Options): Promise<void> {
  const { name, reason, allHolds, withoutPolicy } = options;
  if (withoutPolicy && names.length === 0) throw new InputError('--without-policy takes names');
  // Nobody has looked at each of many, so no hold of somebody else's goes unless it is named.
  const which = allHolds ? 'all' : names.length === 1 ? 'unnamed' : 'own';
  await forEach(
    names,
    options,
    (all) => all,
    async (kube, target, by) => {
      const plane = distroOf(target) && (target as ControlPlane);
      const unpaced = Boolean(
        plane && withoutPolicy && (await resumeWithoutPolicy(kube, plane, { by, reason }, Date.now())),
      );
      const { object, lifted } = await amend(kube, resourceFor(target), target, (latest) =>
        lifting(latest, { name, which, by, reason }, Date.now()),
      );
      for (const hold of lifted.filter((one) => one.by && one.by !== by))
        printWarning(`quorate: on ${titleOf(target)}, this lifts the ${phraseOf(hold)}.`);
      if (plane && names.length > 0 && !unpaced) await warnOfPolicy(kube, plane);
      const left = holdsOf(object).map((hold) => `the ${phraseOf(hold)}`);
      const sentence = left[0]
        ? `is still held: ${left.join('; ')}. --name or --all-holds lifts ${left[1] ? 'those' : 'that'}.`
        : unpaced
          ? 'no longer waits for the policy or the wave that it has lost.'
          : lifted[0]
            ? 'is no longer held.'
            : 'was not held.';
      return { object, written: unpaced || lifted.length > 0, sentence };
    },
  );
}

function phraseOf(hold: Hold): string {
  return holdTitle(hold) + signed(hold);
}

async function warnOfPolicy(kube: Kube, plane: ControlPlane): Promise<void> {
  const { policies } = await underPolicies(kube, plane).catch(() => ({ policies: undefined }));
  for (const hold of policies?.flatMap(holdsOf) ?? [])
    printWarning(`quorate: ${titleOf(plane)} still waits for the ${phraseOf(hold)}.`);
  if (policies?.length === 0 && progressOf(plane)?.left)
    printWarning(
      `quorate: its rollout still waits for a RolloutPolicy that has gone. To roll out at once, run: ${resumeCommand(plane)} --without-policy`,
    );
}

/** No other controller honours a hold. A control plane may yet be taken over, but a pool cannot. */
function withoutForeignPools(targets: Holdable[], named: boolean): Holdable[] {
  const titles = (some: Holdable[]): string => listed(some.map(titleOf));
  const planes = targets.filter((one) => distroOf(one) && !quorateHasBegun(one as ControlPlane));
  if (planes[0])
    printWarning(`quorate: Quorate does not run ${titles(planes)} yet, and no other controller honours a hold.`);
  const pools = targets.filter(
    (one) => isA(MachineDeployments, one) && one.status?.conditions && !conditionOf(one, 'Blocked'),
  );
  if (pools[0]) printWarning(`quorate: Cluster API runs ${titles(pools)}, and honours no hold. Set spec.paused there.`);
  if (pools[0] && named) process.exitCode = 1;
  const foreign = new Set(pools);
  return targets.filter((one) => !foreign.has(one));
}

async function forEach(
  names: string[],
  options: Options,
  choose: (targets: Holdable[], named: boolean) => Holdable[],
  work: (kube: Kube, target: Holdable, by: string | undefined) => Promise<Result>,
): Promise<void> {
  checkTargets(names, options);
  checkReason(options);
  if (options.name !== undefined && !HOLD_NAME.test(options.name))
    throw new InputError(
      '--name takes up to 63 letters, digits, dots, dashes and underscores, with a letter or digit at each end',
    );
  await withManagementToChange(options, async ({ kube, namespace }) => {
    const [{ by }, { targets, errors }] = await Promise.all([
      sign(kube, options),
      targetsOf(kube, namespace, names, options),
    ]);
    // Those that are replacing Machines go first.
    const chosen = choose(targets, names.length > 0).toSorted(
      (a, b) => Number(isTrue(b, 'RollingOut')) - Number(isTrue(a, 'RollingOut')),
    );
    const attempt = (target: Holdable): Promise<Result | undefined> =>
      work(kube, target, by).catch((error: unknown) => {
        errors.push(names.length === 1 ? error : new Error(`${titleOf(target)}: ${causeOf(error)}`));
        return undefined;
      });
    const items: object[] = [];
    for await (const result of Readable.from(chosen).map(attempt, { concurrency: AT_ONCE })) {
      if (!result) continue;
      const { object, written, sentence }: Result = result;
      const { hold = null, holds = [] } = holdKeys(holdsOf(object));
      items.push({
        kind: object.kind,
        namespace: object.metadata.namespace,
        name: object.metadata.name,
        hold,
        holds,
        written,
      });
      if (options.output === 'text') printLines([`${titleOf(object)} ${sentence}`]);
    }
    const answer = names.length === 1 ? items[0] : { items };
    if (options.output !== 'text' && answer) print(answer, options.output);
    if (names.length === 1 && errors.length > 0) throw errors[0];
    for (const error of errors) printWarning(`quorate: ${causeOf(error)}`);
    if (errors.length > 0) throw new Error(`${errors.length} of ${errors.length + items.length} failed`);
    if (names.length === 0 && chosen.length === 0) throw new Error('no control plane or pool was selected');
  });
}
