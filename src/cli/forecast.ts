import type { ControlPlane } from '../api/control-plane.js';
import { clusterNameOf, refersTo } from '../api/objects.js';
import type { Snapshot } from '../api/snapshot.js';
import { distroFor } from '../control-plane/check/control-plane.js';
import { type Finding, isError, type Manifest, sentenceOf } from '../control-plane/check/objects.js';
import { droppedWarning } from '../control-plane/explain/dropped.js';
import { type Forecast, forecast } from '../control-plane/forecast/forecast.js';
import { type Proposal, planeAmong, planeIn, propose, refusalsOf } from '../control-plane/forecast/proposal.js';
import { droppedByRollout } from '../control-plane/handover/dropped.js';
import { assess } from '../control-plane/model/assess.js';
import { observe } from '../control-plane/observe/observation.js';
import type { FieldChange } from '../objects/compare.js';
import { nameOf } from './documents.js';
import { forecastLines } from './forecast-text.js';
import { InputError } from './input-error.js';
import type { KubeOptions } from './management.js';
import { NO_VARIABLES, type ReadOptions, readManifests } from './manifests.js';
import { type OutputOptions, printAs } from './output.js';
import { readSnapshot } from './plan.js';

/** 1 and 2 are every command's. */
export const EXIT = { changes: 3, held: 4 };

export interface ForecastOptions extends KubeOptions, ReadOptions, OutputOptions {
  snapshot?: string;
  filename?: string[];
  detailedExitcode?: boolean;
}

export async function forecastCommand(name: string | undefined, options: ForecastOptions): Promise<void> {
  const { snapshot: file, filename: files = [] } = options;
  if ([file, ...files].filter((path) => path === '-').length > 1)
    throw new InputError('standard input can be read only once');
  const { manifests, findings, filled } = await readManifests(files, options);
  refuse(findings.filter(isError));
  const warnings = findings.map(sentenceOf);
  const notes = [...warnings, ...filled.map(filledNote)];

  const validated = (stored: ControlPlane | undefined, manifest: Manifest | undefined): Manifest => {
    if (!manifest) throw new InputError([...warnings, absence(files, manifests, stored)].join('\n'));
    refuse(refusalsOf(manifest, stored));
    return manifest;
  };
  const proposed = (present: Snapshot): Proposal => {
    const stored = planeIn(present) as ControlPlane;
    if (files.length === 0) return { snapshot: present, changes: [], notComparable: [], notes: [] };
    const { name: own, namespace } = stored.metadata;
    return propose(present, validated(stored, planeAmong(manifests, own, namespace, stored.kind)), manifests);
  };

  const proposal = file
    ? offline(await readSnapshot(file), name, proposed)
    : await (await import('./forecast-live.js')).live(name ?? '', options, manifests, proposed, (manifest) =>
        validated(undefined, manifest),
      );
  const result = forecast(proposal.snapshot);
  report({ ...proposal, notes: [...notes, ...proposal.notes] }, result, options);
  if (options.detailedExitcode) process.exitCode = exitCodeOf(result);
}

/** kubectl would leave a script's ${HOME} or $$ alone, and the difference would pass for a change. */
export function filledNote(file: string): string {
  return `Variables in ${file} were filled in; ${NO_VARIABLES}.`;
}

function offline(present: Snapshot, name: string | undefined, proposed: (present: Snapshot) => Proposal): Proposal {
  const stored = planeIn(present) as ControlPlane;
  if (name !== undefined && name !== stored.metadata.name && name !== clusterNameOf(stored))
    throw new InputError(`the snapshot is of ${stored.metadata.name}, not of ${name}`);
  const proposal = proposed(present);
  const wanted = (planeIn(proposal.snapshot) as ControlPlane).spec.machineTemplate.spec.infrastructureRef;
  const known = proposal.snapshot.management.some((object) => refersTo(wanted, object));
  if (!known && proposal.changes.length > 0)
    proposal.notes.push(`A snapshot has only the template in use. If ${wanted.name} exists, pass it with -f too.`);
  return proposal;
}

function refuse(findings: Finding[]): void {
  if (findings.length > 0) throw new InputError(findings.map(sentenceOf).join('\n'));
}

function absence(files: string[], manifests: Manifest[], stored: ControlPlane | undefined): string {
  const others = manifests.filter(({ kind }) => distroFor(kind)).map(labelOf);
  const wanted = stored && labelOf({ kind: stored.kind, ...stored.metadata });
  const named = others.length > 10 ? [...others.slice(0, 10), `and ${others.length - 10} more`] : others;
  const hint = others.length > 0 ? `, only ${named.join(', ')}` : '. What a ClusterClass would make is not predicted';
  return `${files.map(nameOf).join(', ')}: found no ${wanted}${hint}`;
}

function exitCodeOf({ steps, end }: Forecast): number {
  if (end.state === 'blocked' || end.state === 'waiting') return EXIT.held;
  return steps.length > 0 ? EXIT.changes : 0;
}

function report(proposal: Proposal, result: Forecast, options: ForecastOptions): void {
  const { snapshot, changes, notComparable, notes, creates } = proposal;
  const { kind, metadata } = planeIn(snapshot) as ControlPlane;
  const { namespace, name } = metadata;
  const changed = ({ field, from, to }: FieldChange): string =>
    `Changes: ${field}${to === undefined ? '' : `: ${from} -> ${to}`}`;
  // By the spec as proposed, so a field that the manifest takes in is no longer named.
  const dropped = droppedByRollout(assess(observe(snapshot)));
  const answer = { kind, namespace, name, changes, notComparable, notes, droppedByRollout: dropped, ...result };
  printAs(options, answer, () => [
    labelOf({ kind, namespace, name }),
    ...changes.map(changed),
    ...notComparable.map((field) => `Not comparable: ${field}`),
    ...(options.filename && !creates && changes.length + notComparable.length === 0 ? ['No field changes.'] : []),
    ...notes.map((note) => `Note: ${note}`),
    ...droppedWarning(dropped),
    '',
    ...forecastLines(result),
  ]);
}

function labelOf({ kind, namespace, name }: { kind: string; namespace?: string; name?: string }): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}
