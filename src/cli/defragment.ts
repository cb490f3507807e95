import type { ControlPlane } from '../api/control-plane.js';
import { Annotation } from '../api/names.js';
import { refOf } from '../api/objects.js';
import { distroOf } from '../control-plane/distros/distros.js';
import { type Summary, summaryOf } from '../control-plane/explain/summary.js';
import { quorateHasBegun } from '../control-plane/handover/takeover.js';
import { taskOf } from '../control-plane/model/task.js';
import { type Defragmented, requestOf } from '../control-plane/operations/defragmentation/request.js';
import { conditionOf, isTrue, timestamp } from '../objects/conditions.js';
import { findPlane } from './fleet.js';
import { follow } from './follow.js';
import { type KubeOptions, withManagementToChange } from './management.js';
import { type OutputOptions, print, printLines } from './output.js';

interface Options extends KubeOptions, OutputOptions {
  cancel?: boolean;
  /** In milliseconds. */
  timeout?: number;
}

export async function defragmentCommand(name: string, options: Options): Promise<void> {
  await withManagementToChange(options, async ({ kube, namespace }) => {
    const plane = await findPlane(kube, namespace, name);
    const { kind, metadata } = plane;
    const title = `${kind} ${namespace}/${metadata.name}`;
    const tell = (text: string): void => void (options.output === 'text' && printLines([text]));
    const answer = (outcome: string, { members = [], message }: Partial<Defragmented> = {}): void => {
      if (options.output !== 'text')
        print({ kind, namespace, name: metadata.name, outcome, members, message }, options.output);
    };
    const resource = distroOf(plane)?.controlPlanes;
    if (!resource) throw new Error(`${title} is of no kind that Quorate runs`);
    const ask = (request: string | null): Promise<ControlPlane> =>
      kube.patch(resource, refOf(plane), { metadata: { annotations: { [Annotation.defragment]: request } } });

    const earlier = requestOf(plane);
    const open = earlier?.outcome ? undefined : earlier;
    if (options.cancel) {
      if (open) await ask(null);
      tell(
        open
          ? `The defragmentation of ${title} is cancelled. A member that has begun finishes.`
          : `${title} has no defragmentation to cancel.`,
      );
      return answer(open ? 'cancelled' : 'none', open);
    }
    if (!quorateHasBegun(plane))
      throw new Error(`Quorate does not run ${title}, and no other controller defragments it`);

    // A request that is open is followed, not made again.
    const request = open?.request ?? new Date().toISOString();
    let told = '';
    const ending = await follow(kube, open ? plane : await ask(request), options.timeout, async (seen) => {
      const [state, summary] = [requestOf(seen), summaryOf(seen, [])];
      if (state?.request !== request || state.outcome) return { summary, outcome: 'settled' };
      const line = lineOf(seen as ControlPlane, state, summary);
      if (line && line !== told) tell(`${timestamp(Date.now())}  ${line}`);
      told = line ?? told;
      return { summary };
    });

    const state = requestOf(ending.group);
    const ours = state?.request === request ? state : undefined;
    const outcome = ending.outcome === 'settled' ? (ours?.outcome ?? 'cancelled') : ending.outcome;
    answer(outcome, ours);
    if (outcome === 'done') return tell(`All ${ours?.members.length} etcd members of ${title} are defragmented.`);
    const why: Record<string, string> = {
      cancelled: 'Its request was withdrawn or replaced.',
      gone: 'It was deleted.',
      timeout: `Its request stands, and --cancel withdraws it. ${told}`,
    };
    throw new Error(`${title} is not defragmented. ${why[outcome] ?? ours?.message}`);
  });
}

function lineOf(plane: ControlPlane, { members, message }: Defragmented, summary: Summary): string | undefined {
  const task = taskOf({ plane, now: Date.now() });
  if (task && task.request === undefined) return `First: ${task.summary}`;
  if (task)
    return task.phase === 'done'
      ? undefined
      : `Member ${members.length + 1} of ${summary.replicas.current}: ${task.summary}`;
  const attention = isTrue(plane, 'NeedsAttention') ? conditionOf(plane, 'NeedsAttention')?.message : undefined;
  return attention ?? message ?? (summary.reason === 'Task' ? undefined : summary.message);
}
