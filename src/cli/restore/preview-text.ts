import { listed, table } from '../../api/text.js';
import { KEEPS_IDENTITY } from '../../restore/refusals.js';
import { ageOf } from '../duration.js';
import type { Preview } from './preview.js';

/** Stored changes that end no more than this before the wanted time are complete. */
const PRECISION_MS = 10_000;

const QUORUM: Record<Preview['quorum'], string> = {
  held: 'The cluster has quorum.',
  lost: 'The cluster has lost its quorum. If a host that is off can be powered on, that is the better cure: it loses nothing.',
  unknown: 'The cluster cannot be asked, and may be well behind a partition.',
};

export function previewLines(preview: Preview, now: number): string[] {
  const { cluster, recoveryPoint, machines, changedFields, workers, missingSecrets, spec } = preview;
  const { time, revision, kubernetesVersion } = recoveryPoint;
  const source = spec.backup
    ? `backup ${spec.backup}${spec.withChanges || spec.at ? ' and its changes' : ''}`
    : 'the file';
  const sections: [title: string, ...lines: (string | false | undefined)[]][] = [
    [
      'Recovery point',
      `${time ? `${time}: ` : ''}${source}, at revision ${revision}, Kubernetes ${kubernetesVersion}.`,
      Date.parse(time ?? '') < Date.parse(spec.at ?? '') - PRECISION_MS &&
        `Nothing later is known to be stored up to ${spec.at}.`,
      preview.minority &&
        "That snapshot is a minority's view, taken after quorum was lost. It may lack writes that only the other members had.",
      missingSecrets[0] && `Secret ${listed(missingSecrets)} will be created from the backup.`,
    ],
    [
      'Lost',
      lossOf(preview, now),
      'Pods made since then are killed, and deleted ones return. Volumes and cloud objects do not roll back.',
    ],
    [
      'Hosts to be destroyed, with their disks',
      ...table(machines.map(({ name, host = '', down }) => [name, host, down ? `down (${down})` : ''])),
      machines.length === 0 &&
        'None is known. Be sure that no old control plane host can come back behind the endpoint.',
      machines.length === 0 && `Also if this is cancelled: ${KEEPS_IDENTITY.replace(/^The/, 'the')}`,
      spec.backUpFirst && 'The cluster is backed up first.',
      spec.backUpFirst === false && 'The cluster is not backed up first (--without-backup).',
      machines.length > 0 &&
        (spec.fenceFirst
          ? 'They go first, before any new host holds the data (--fence-first).'
          : 'They go only once a new host holds the data. Until then, deleting the ClusterRestore cancels it.'),
      changedFields[0] && `The new Machines follow the present spec, which differs in ${listed(changedFields)}.`,
    ],
    [
      'Workers',
      workers.total === 0
        ? 'No worker Machine is known.'
        : `${workers.total} keep running, and reconnect by themselves.`,
      workers.unknownToData[0] &&
        `These joined later, lose their Node and have to be replaced: ${listed(workers.unknownToData)}.`,
      workers.tooNew[0] && `These are newer than ${kubernetesVersion}: ${listed(workers.tooNew)}.`,
    ],
  ];
  return [
    `Restore of ${cluster}. ${machines.length > 0 ? QUORUM[preview.quorum] : 'It has no control plane Machines.'}`,
    ...sections.flatMap(([title, ...lines]) => ['', title, ...lines.flatMap((line) => (line ? `  ${line}` : []))]),
  ];
}

function lossOf({ recoveryPoint: { time }, unreachableSince }: Preview, now: number): string {
  if (!time) return 'Every write since the file was copied.';
  const age = `Every write after that time, which is ${ageOf(now - Date.parse(time))} ago.`;
  return unreachableSince ? `${age} The cluster has not answered since ${unreachableSince}.` : age;
}
