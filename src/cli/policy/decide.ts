// The commands that decide about a wave: approve, revoke and gate.

import { approvalOf, proposalFor } from '../../../activities/pacing/requests.js';
import { Prefix } from '../../api/names.js';
import { annotationOf } from '../../api/objects.js';
import type { ShownChange } from '../../api/records.js';
import { listed, table } from '../../api/text.js';
import { isApproved } from '../../rollout-policy/turn.js';
import { byChange, type ChangeGroup, viewOf } from '../../rollout-policy/view.js';
import { FAILED } from '../../rollout-policy/wave-gate.js';
import { confirms } from '../confirm.js';
import { type KubeOptions, withManagement, withManagementToChange } from '../management.js';
import { type OutputOptions, printAs, printLines, printWarning } from '../output.js';
import { checkReason, type ReasonOptions, sign } from '../signature.js';
import { findPolicy } from '../target.js';
import { waveTable } from './explain.js';
import { submit } from './submit.js';

type Options = KubeOptions & OutputOptions & ReasonOptions;

export async function approveCommand(
  name: string,
  wave: string,
  options: Options & { change?: string; dryRun?: boolean; yes?: boolean },
): Promise<void> {
  checkReason(options);
  await (options.dryRun ? withManagement : withManagementToChange)(options, async ({ kube }) => {
    let policy = await findPolicy(kube, name);
    const question = { action: 'approve', wave, expected: options.change } as const;
    const proposal = await proposalFor(kube, policy, question, Date.now());
    const { waves } = viewOf(policy, proposal.all, Date.now());
    const earlier = waves.slice(
      0,
      waves.findIndex((one) => one.name === wave),
    );
    const [approval, groups] = [approvalOf(wave, proposal), byChange(proposal.members)];
    const answer = {
      policy: policy.metadata.name,
      ...approval,
      groups,
      earlierWaves: earlier.map(({ members: _, ...rest }) => rest),
    };
    const preview = [
      `Change ${approval.change} waits for approval in wave ${wave} of RolloutPolicy ${answer.policy}.`,
      ...groups.flatMap(groupLines),
      '',
      ...(earlier[0]
        ? ['Earlier waves:', ...waveTable(earlier, Date.now()).map((line) => `  ${line}`)]
        : ['No wave goes before it.']),
      ...earlier.flatMap((one) => (one.message ? `  ${one.name}: ${one.message}` : [])),
      '',
    ];
    if (options.dryRun)
      return printAs(options, { ...answer, written: false }, () => [
        ...preview,
        'This was a dry run, and nothing was written.',
      ]);

    const asks = process.stdin.isTTY && !options.yes;
    if (asks && options.output === 'text' && process.stdout.isTTY) printLines(preview);
    else preview.forEach(printWarning);
    if (asks) {
      if (!(await confirms(`Approve these ${proposal.members.length}?`))) throw new Error('nothing was approved');
      policy = await findPolicy(kube, name);
      await proposalFor(kube, policy, { ...question, expected: approval.change }, Date.now());
    }
    const after = await submit(kube, policy, {
      action: 'approve',
      wave,
      tickets: proposal.tickets,
      ...(await sign(kube, options)),
    });
    const missed = proposal.members.filter(({ progress }) => progress && !isApproved(after, wave, progress));
    if (missed[0])
      throw new Error(
        `the change to ${listed(missed.map(({ key }) => key))} is no longer the one shown, so it is not approved`,
      );
    printAs(options, { ...answer, written: true }, () => [
      `Change ${approval.change} is approved in wave ${wave}, for:`,
      ...approval.controlPlanes.map(({ controlPlane, version }) => `  ${controlPlane} at ${version}`),
    ]);
  });
}

function groupLines({ changes = [], controlPlanes }: ChangeGroup): string[] {
  const { length } = controlPlanes;
  const lines = changes[0]
    ? changeLines(changes)
    : ['Quorate has not recorded the fields yet. quorate plan NAME lists them.'];
  if (length > 1 && changes.some(({ to }) => to?.includes('(hidden)')))
    lines.push('Hidden values may differ between these.');
  return [
    '',
    `${length} control plane${length > 1 ? 's' : ''}: ${controlPlanes.join(', ')}`,
    ...lines.map((line) => `  ${line}`),
  ];
}

export function changeLines(changes: ShownChange[]): string[] {
  return table(
    changes.map(({ field, from, to }) => [field, (from ?? to) ? `${from ?? '(unset)'} -> ${to ?? '(unset)'}` : '']),
  );
}

export async function revokeCommand(name: string, wave: string, options: Options): Promise<void> {
  checkReason(options);
  await withManagementToChange(options, async ({ kube }) => {
    const policy = await findPolicy(kube, name);
    const { tickets, members } = await proposalFor(kube, policy, { action: 'revoke', wave }, Date.now());
    await submit(kube, policy, { action: 'revoke', wave, tickets, ...(await sign(kube, options)) });
    const controlPlanes = members.map(({ key, plane }) => ({ controlPlane: key, version: plane.spec.version }));
    printAs(options, { policy: policy.metadata.name, wave, controlPlanes }, () => [
      `The approval is revoked in wave ${wave}. Each current Machine is finished, and no other is begun in:`,
      ...controlPlanes.map(({ controlPlane }) => `  ${controlPlane}`),
    ]);
  });
}

export async function gateCommand(
  action: 'openGate' | 'failGate',
  name: string,
  wave: string,
  options: Options & { ticket?: string },
): Promise<void> {
  checkReason(options);
  await withManagementToChange(options, async ({ kube }) => {
    const policy = await findPolicy(kube, name);
    const { tickets } = await proposalFor(kube, policy, { action, wave, expected: options.ticket }, Date.now());
    const after = await submit(kube, policy, { action, wave, tickets, ...(await sign(kube, options)) });
    const [[ticket], state] = [tickets, action === 'openGate' ? 'open' : 'failed'];
    if (annotationOf(after, Prefix.gate + wave) !== `${ticket}${state === 'failed' ? FAILED : ''}`)
      throw new Error(`wave ${wave} has just changed, so its gate is left as it was`);
    printAs(options, { policy: policy.metadata.name, wave, ticket, state }, () => [
      `The gate of wave ${wave} ${state === 'open' ? 'is open' : 'has failed, which halts the policy'} (ticket ${ticket}).`,
    ]);
  });
}
