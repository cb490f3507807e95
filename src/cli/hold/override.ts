import { resourceOf, underPolicies } from '../../../activities/pacing/requests.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { Annotation } from '../../api/names.js';
import { amend } from '../../clients/kube/amend.js';
import { quorateHasBegun } from '../../control-plane/handover/takeover.js';
import { SETTLED } from '../../control-plane/model/settled.js';
import { requestedOf } from '../../control-plane/model/up-to-date.js';
import { auditing, signed } from '../../objects/audit.js';
import { conditionOf, isTrue } from '../../objects/conditions.js';
import { holdTitle } from '../../objects/hold.js';
import { holdsOn, isOverridden, newOverride } from '../../rollout-policy/override.js';
import { progressOf } from '../../rollout-policy/turn.js';
import { confirms } from '../confirm.js';
import { findPlane } from '../fleet.js';
import { type KubeOptions, withManagementToChange } from '../management.js';
import { type OutputOptions, printAs, printWarning } from '../output.js';
import { changeLines } from '../policy/decide.js';
import { checkReason, sign } from '../signature.js';
import { titleOf } from './targets.js';

interface Options extends KubeOptions, OutputOptions {
  reason: string;
  generation?: number;
  dryRun?: boolean;
  yes?: boolean;
}

export async function overrideCommand(name: string, options: Options): Promise<void> {
  checkReason(options);
  await withManagementToChange(options, async ({ kube, namespace }) => {
    const first = await findPlane(kube, namespace, name);
    const { generation = first.metadata.generation ?? 0 } = options;
    check(first, generation);
    const shown = await underPolicies(kube, first);
    const [holds, policies] = [holdsOn(shown), shown.policies.map(({ metadata }) => metadata.name)];
    const preview = [
      `${titleOf(first)}, generation ${generation}:`,
      ...changesIn(first).map((line) => `  ${line}`),
      ...policies.map((policy) => `It will not wait for RolloutPolicy ${policy}.`),
      ...holds.map((hold) => `It will not wait for the ${holdTitle(hold)}${signed(hold)}.`),
    ];
    const { kind, metadata, spec } = first;
    const answer = { kind, namespace, name: metadata.name, generation, version: spec.version, holds, policies };
    if (options.dryRun)
      return printAs(options, { ...answer, written: false }, () => [
        ...preview,
        'This was a dry run, and nothing was written.',
      ]);

    preview.forEach(printWarning);
    // A revert may still be on its way from Git, and then this is the change that the holds are there to stop.
    if (process.stdin.isTTY && !options.yes && !(await confirms('Roll this out now?')))
      throw new Error('nothing was changed');
    const subject = `generation ${generation} at ${spec.version}`;
    const entry = { action: 'override', subject, ...(await sign(kube, options)) } as const;
    const { annotations } = await amend(kube, resourceOf(first), first, async (plane) => {
      check(plane, generation);
      if (isOverridden(await underPolicies(kube, plane))) return {};
      // It passes the holds that were shown, and none that has come since.
      const override = { [Annotation.override]: JSON.stringify(newOverride(shown)) };
      return { annotations: { ...override, ...auditing(plane, [entry], Date.now()) } };
    });
    printAs(options, { ...answer, written: annotations !== undefined }, () => [
      `${titleOf(first)} rolls out ${subject} now. A new hold, or any edit of its spec, ends the override.`,
    ]);
  });
}

function isObserved({ metadata, status }: ControlPlane): boolean {
  return status?.observedGeneration === metadata.generation;
}

function changesIn(plane: ControlPlane): string[] {
  const [recorded, { spec, status }] = [isObserved(plane) ? progressOf(plane)?.changes : undefined, plane];
  if (recorded?.[0]) return changeLines(recorded);
  const running = status?.versions?.map(({ version }) => version).join(', ') ?? status?.version;
  const outdated = isObserved(plane) ? conditionOf(plane, 'RollingOut')?.message : 'Quorate has not observed it yet';
  const template = spec.machineTemplate.spec.infrastructureRef.name;
  return [
    `It asks for ${spec.version} and the template ${template}, and runs ${running ?? 'no Machine'}.`,
    ...(outdated ? [`${outdated}.`] : []),
  ];
}

function check(plane: ControlPlane, generation: number): void {
  const refusals = [
    plane.metadata.generation !== generation &&
      `its spec is at generation ${plane.metadata.generation}, not ${generation}`,
    !quorateHasBegun(plane) && 'Quorate does not run it',
    isObserved(plane) &&
      requestedOf(plane).length === 0 &&
      isTrue(plane, SETTLED) &&
      'no change waits. Apply the change first',
  ];
  const refusal = refusals.find(Boolean);
  if (refusal) throw new Error(`cannot override ${titleOf(plane)}: ${refusal}`);
}
