// The files of a bundle. Each is made from what has been redacted and keyed, and from nothing else.

import { BackupPolicies, BackupStatuses } from '../../api/backup.js';
import { RolloutPolicies } from '../../api/rollout-policy.js';
import type { Snapshot } from '../../api/snapshot.js';
import { plain, table } from '../../api/text.js';
import type { BackupStanding } from '../../backup/standing.js';
import { observe } from '../../control-plane/observe/observation.js';
import { plan } from '../../control-plane/plan.js';
import { explained } from '../explain.js';
import { linesOf } from '../history/report.js';
import type { ShownEvent } from './events.js';
import { type Gathered, Omissions } from './gather.js';
import { shareable } from './shareable.js';

type Files = Record<string, string>;

export async function filesOf(gathered: Gathered, versions: object): Promise<{ files: Files; notes: string[] }> {
  const { has, report } = gathered;
  const { snapshot, objects, texts } = shareable(gathered);
  const { known, recorded, status, backup, events } = texts;
  const listOf = (...kinds: string[]): string =>
    json({ apiVersion: 'v1', kind: 'List', items: objects.filter(({ kind }) => kinds.includes(kind)) });
  // A snapshot that the planner fails on is the one most wanted in a bug report.
  const omissions = new Omissions();
  const explanation = has.snapshot && (await omissions.attempt('explain', () => explanationFiles(snapshot, backup)));
  const notes = [...texts.notes, ...omissions.notes].sort();
  const files = {
    'versions.json': json(versions),
    ...(has.snapshot && { 'snapshot.json': json(snapshot) }),
    ...explanation,
    ...(status && { 'status.json': json(status) }),
    ...(events && { 'events.json': json({ items: events }), 'events.txt': text(eventTable(events)) }),
    ...(report &&
      known && {
        'history.json': json({ ...known, ...recorded }),
        'history.txt': text(linesOf(report, known, recorded)),
      }),
    ...(has.rolloutPolicies && { 'rollout-policies.json': listOf(RolloutPolicies.kind) }),
    ...(has.backupPolicies && { 'backup-policies.json': listOf(BackupPolicies.kind, BackupStatuses.kind) }),
    ...(notes[0] && { 'missing.txt': text(notes) }),
  };
  return { files, notes };
}

function explanationFiles(snapshot: Snapshot, backup: BackupStanding | undefined): Files {
  const { answer, lines } = explained(plan(observe(snapshot)), backup);
  return { 'explain.json': json(answer), 'explain.txt': text(lines) };
}

function eventTable(events: ShownEvent[]): string[] {
  const rows = events.map(({ at, count, type, reason, object, source, message }) =>
    [at, count, type, reason, object, source, message].map((cell) => String(cell ?? '-')),
  );
  return table([['TIME', 'COUNT', 'TYPE', 'REASON', 'OBJECT', 'SOURCE', 'MESSAGE'], ...rows]);
}

function text(lines: string[]): string {
  return lines.map((line) => `${plain(line)}\n`).join('');
}

/** With nothing in it that a terminal would obey. */
function json(value: unknown): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `${JSON.stringify(value, null, 2).replace(/[^\n -~]/g, escaped)}\n`;
}
