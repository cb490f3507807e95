import { randomBytes } from 'node:crypto';
import { resourceOf } from '../../../activities/pacing/requests.js';
import type { CaPhase, CaRequest } from '../../api/ca.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { Annotation } from '../../api/names.js';
import { annotationOf } from '../../api/objects.js';
import { amend } from '../../clients/kube/amend.js';
import type { KubeClient } from '../../clients/kube/client.js';
import { summaryOf } from '../../control-plane/explain/summary.js';
import { quorateHasBegun } from '../../control-plane/handover/takeover.js';
import {
  caProgressOf,
  caRequestOf,
  openCaProgress,
  phaseAfter,
  phaseBack,
  sequenceOf,
} from '../../control-plane/model/ca.js';
import { auditing } from '../../objects/audit.js';
import { conditionOf, timestamp } from '../../objects/conditions.js';
import { confirms } from '../confirm.js';
import { findPlane } from '../fleet.js';
import { follow } from '../follow.js';
import { titleOf } from '../hold/targets.js';
import { InputError } from '../input-error.js';
import { type KubeOptions, withManagementToChange } from '../management.js';
import { type OutputOptions, printAs, printLines, printWarning } from '../output.js';
import { checkReason, type ReasonOptions, sign } from '../signature.js';
import { previewLines, previewOf } from './preview.js';

interface Options extends KubeOptions, OutputOptions, ReasonOptions {
  allPhases?: boolean;
  back?: boolean;
  phase?: CaPhase;
  replaceWorkers?: boolean;
  yes?: boolean;
  dryRun?: boolean;
  timeout?: number;
}

type Verb = 'renew' | 'rotate';

export async function caCommand(verb: Verb, name: string, options: Options): Promise<void> {
  checkReason(options);
  await withManagementToChange(options, async ({ kube, namespace }) => {
    const plane = await findPlane(kube, namespace, name);
    const refuse = ({ message }: Error): never => {
      throw new Error(`cannot ${verb} the CAs of ${titleOf(plane)}: ${message}`);
    };
    const about = { kind: plane.kind, namespace, name: plane.metadata.name };
    if (options.phase && isDone(plane, options.phase))
      return printAs(
        options,
        { ...about, outcome: 'done', phase: options.phase, nextPhase: phaseAfter(options.phase) },
        () => [`The phase ${options.phase} was done already, so nothing was changed.`],
      );
    const { phases, upTo } = await Promise.resolve()
      .then(() => phasesOf(verb, plane, options))
      .catch(refuse);
    const preview = await previewOf(kube, plane, phases).catch(refuse);
    const standing = caRequestOf(plane);
    const replaceWorkers = options.replaceWorkers ?? standing?.replaceWorkers;
    const lines = previewLines(preview, replaceWorkers ?? false);
    if (options.dryRun)
      return printAs(options, { ...about, ...preview, written: false }, () => [
        ...lines,
        'This was a dry run, and nothing was written.',
      ]);

    lines.forEach(printWarning);
    const id =
      standing?.id ??
      openCaProgress(plane)?.id ??
      `${timestamp(Date.now()).slice(0, 10)}-${randomBytes(3).toString('hex')}`;
    const request: CaRequest = { id, cluster: annotationOf(plane, Annotation.clusterUid) ?? '', upTo, replaceWorkers };
    // The same command again, as after a lost connection, goes on watching.
    const isAsked = standing?.upTo === upTo && standing.replaceWorkers === replaceWorkers;
    const outcome = await followed(kube, isAsked ? plane : await ask(kube, plane, request, options), request, options);
    const after = phaseAfter(upTo);
    printAs(options, { ...about, ...preview, outcome, phase: upTo, nextPhase: after }, () =>
      outcome === 'done'
        ? [
            `The phase ${upTo} is done. Hand out new kubeconfigs: quorate kubeconfig prints one.${after ? ` Then run this again for the phase ${after}.` : ''}`,
          ]
        : [],
    );
    const why = {
      timeout: 'The request stands',
      gone: 'It was deleted',
      replaced: 'The request was changed or withdrawn',
    };
    if (outcome !== 'done') throw new Error(`the phase ${upTo} of ${titleOf(plane)} has not ended. ${why[outcome]}.`);
  });
}

/** Of a rotation that has ended only the last phase counts, since naming the first asks for a new one. */
function isDone(plane: ControlPlane, phase: CaPhase): boolean {
  const [last, open] = [caProgressOf(plane), openCaProgress(plane)];
  if (phase === last?.phase) return last.stage === 'done' && (open !== undefined || !caRequestOf(plane));
  const sequence = open ? sequenceOf(open.phase) : [];
  return sequence.slice(0, open && sequence.indexOf(open.phase)).includes(phase);
}

/** The phases that this run allows and that have yet to begin, and the last one to wait for. */
function phasesOf(
  verb: Verb,
  plane: ControlPlane,
  { allPhases, back, phase: named, yes, dryRun }: Options,
): { phases: CaPhase[]; upTo: CaPhase } {
  if (!quorateHasBegun(plane)) throw new Error('Quorate does not run it');
  const [open, standing] = [openCaProgress(plane), caRequestOf(plane)];
  if (open && (open.phase === 'renew') !== (verb === 'renew'))
    throw new Error(`the phase ${open.phase} of quorate ca ${verb === 'renew' ? 'rotate' : 'renew'} is under way`);
  const isOnWayBack = open !== undefined && sequenceOf(open.phase).includes('dropNew');
  const turning =
    open && (back || standing?.upTo === 'dropNew' || standing?.upTo === 'signWithOld')
      ? phaseBack(open.phase)
      : undefined;
  if (back && !turning && !isOnWayBack)
    throw new Error(
      open
        ? 'the old keys have been dropped'
        : `no rotation has begun. To withdraw a request, remove the annotation ${Annotation.caRequest}`,
    );
  const current =
    turning ??
    (open ? (open.stage === 'done' && phaseAfter(open.phase)) || open.phase : verb === 'renew' ? 'renew' : 'trust');
  const rest = sequenceOf(current).slice(sequenceOf(current).indexOf(current));
  // What has been allowed stays so.
  const upTo = allPhases ? rest.at(-1) : rest.find((phase) => phase === standing?.upTo);
  const allowed = rest.slice(0, rest.indexOf(upTo ?? current) + 1);
  if (named && named !== allowed.at(-1))
    throw new Error(`this would run the phase ${allowed.at(-1)}, and not ${named}`);
  // A script that is run again after a timeout must not slip into the one phase that has no way back.
  if (current === 'drop' && !upTo && !named && yes && !dryRun)
    throw new Error('the next phase is drop, from which there is no way back. Add --phase drop');
  return { phases: allowed.filter((phase) => phase !== open?.phase), upTo: upTo ?? current };
}

async function ask(kube: KubeClient, shown: ControlPlane, request: CaRequest, options: Options): Promise<ControlPlane> {
  if (!request.cluster) throw new Error('Quorate has not seen its cluster yet');
  if (!options.yes && !process.stdin.isTTY)
    throw new InputError('nothing was changed: there is no terminal to ask on. Add --yes.');
  if (!options.yes && !(await confirms('Go on?'))) throw new Error('nothing was changed');
  const entry = { action: 'changeCas', subject: request.upTo, ...(await sign(kube, options)) } as const;
  const stateOf = (plane: ControlPlane): string =>
    [annotationOf(plane, Annotation.caRequest), caProgressOf(plane)?.phase].join();
  const { object } = await amend(kube, resourceOf(shown), shown, (plane) => {
    if (stateOf(plane) !== stateOf(shown))
      throw new Error('nothing was changed: it has moved on since it was shown. Run this again');
    return {
      annotations: { [Annotation.caRequest]: JSON.stringify(request), ...auditing(plane, [entry], Date.now()) },
    };
  });
  return object;
}

async function followed(
  kube: KubeClient,
  plane: ControlPlane,
  { id, upTo }: CaRequest,
  options: Options,
): Promise<'done' | 'timeout' | 'gone' | 'replaced'> {
  const hasEnded = (seen: ControlPlane): boolean => {
    const progress = caProgressOf(seen);
    return progress?.id === id && progress.phase === upTo && progress.stage === 'done';
  };
  let told = '';
  const { outcome, group } = await follow(kube, plane, options.timeout, async (seen) => {
    const [summary, request] = [summaryOf(seen, []), caRequestOf(seen)];
    if (hasEnded(seen as ControlPlane) || request?.id !== id || request.upTo !== upTo)
      return { summary, outcome: 'settled' };
    const { upToDate = '?', current } = summary.replicas;
    const said = conditionOf(seen, 'NeedsAttention')?.message;
    const line = [
      `Phase ${openCaProgress(seen)?.phase ?? 'not begun'}`,
      `${upToDate} of ${current} up to date`,
      summary.message,
      said,
    ]
      .filter(Boolean)
      .join('  ');
    if (options.output === 'text' && line !== told) printLines([`${timestamp(Date.now())}  ${line}`]);
    told = line;
    return { summary };
  });
  if (outcome === 'timeout' || outcome === 'gone') return outcome;
  return hasEnded(group as ControlPlane) ? 'done' : 'replaced';
}
