import { MachineDeployments } from '../../api/pool.js';
import type { Hold, Signature } from '../../api/temporal/standing.js';
import { plain } from '../../api/text.js';
import { holdKeys } from '../../objects/hold.js';
import { withPrefix } from '../../objects/versions.js';
import { backupCell } from '../backup/standing.js';
import { ageOf } from '../duration.js';
import { printedName } from '../names.js';
import type { Item } from './items.js';

interface Column {
  heading: string;
  cell(item: Item): string | number | undefined;
  /** Where this is given, the column is there only once it holds for some row. */
  when?(item: Item): unknown;
  /** What a change is told by, for a cell that changes with the clock alone. */
  lasting?(item: Item): unknown;
}

function columnsOf(wide: boolean, withNamespace: boolean): Column[] {
  const by = (signature: Signature): string => (wide && signature.by ? ` by ${signature.by}` : '');
  const holdText = (hold: Hold): string =>
    `${holdKeys([hold]).hold || 'held'}${wide && hold.by ? ` (${hold.by})` : ''}`;
  const notesOn = ({ pacing, override, uncovered = [] }: Item): string =>
    [
      pacing?.failed && 'rollout failed',
      pacing?.haltsPolicy && `${pacing.failed ? '' : 'gate failed, '}halts policy/${pacing.policy}`,
      override && `overridden${by(override)}`,
      ...uncovered.map((kind) => `no ${kind}`),
    ]
      .filter(Boolean)
      .join(', ');
  const isPaced = ({ pacing }: Item): unknown => pacing;

  const columns: (Column | false)[] = [
    withNamespace && { heading: 'NAMESPACE', cell: ({ namespace }) => namespace },
    { heading: 'NAME', cell: printedName },
    { heading: 'AVAILABLE', cell: ({ available }) => available },
    {
      heading: 'READY',
      cell: ({ replicas: { ready, desired, unknown }, lastSeen }) =>
        `${ready}/${desired}${lastSeen ? ` (${unknown} unknown, last seen ${lastSeen})` : ''}`,
    },
    { heading: 'UP-TO-DATE', cell: ({ replicas }) => replicas.upToDate ?? '?' },
    { heading: 'CAN-LOSE', cell: ({ kind, etcd }) => etcd?.canLose ?? (kind === MachineDeployments.kind ? '-' : '?') },
    { heading: 'VERSION', cell: ({ version }) => version },
    { heading: 'RUNNING', cell: (item) => runningCell(item, wide), when: (item) => wide || runsAnother(item) },
    { heading: 'OPERATION', cell: ({ operation }) => operation },
    {
      heading: 'STATE',
      cell: ({ state, reason, deleted }) =>
        deleted ? 'Deleted' : reason && reason !== state ? `${state} (${reason})` : state,
    },
    { heading: 'FOR', cell: ({ since }) => since && ageOf(Date.now() - Date.parse(since)), lasting: () => undefined },
    wide && { heading: 'CLUSTER', cell: ({ cluster }) => cluster },
    wide && { heading: 'POLICY', cell: ({ pacing }) => pacing?.policy, when: isPaced },
    {
      heading: 'APPROVAL',
      cell: ({ pacing }) => pacing?.approval && `${pacing.approval.state}${by(pacing.approval)}`,
      when: ({ pacing }) => pacing?.approval,
    },
    { heading: 'WAVE', cell: ({ pacing }) => pacing?.wave, when: isPaced },
    { heading: 'PLACE', cell: ({ pacing }) => pacing?.place, when: isPaced },
    { heading: 'WINDOW', cell: ({ pacing }) => (pacing?.windowOpenUntil ? 'open' : pacing?.nextWindow), when: isPaced },
    {
      heading: 'BACKUP',
      cell: ({ backup }) => backupCell(backup),
      when: ({ backup }) => backup,
      lasting: ({ backup }) => [Boolean(backup), backup?.last, Boolean(backup?.problem)],
    },
    { heading: 'NOTE', cell: notesOn, when: notesOn },
    { heading: 'HOLD', cell: ({ holds }) => holds?.map(holdText).join('; '), when: ({ holds }) => holds },
    wide && { heading: 'MESSAGE', cell: ({ message }) => message },
  ];
  return columns.filter((column) => column !== false);
}

function runningOf({ runningVersion, runningVersions }: Item): NonNullable<Item['runningVersions']> {
  return runningVersions ?? (runningVersion ? [{ version: runningVersion }] : []);
}

function runsAnother(item: Item): boolean {
  const { version: wanted } = item;
  return wanted !== undefined && runningOf(item).some(({ version }) => withPrefix(version) !== withPrefix(wanted));
}

function runningCell(item: Item, wide: boolean): string {
  const running = runningOf(item);
  const counted = wide && running.length > 1;
  return running.map(({ version, replicas }) => (counted && replicas ? `${version}(${replicas})` : version)).join();
}

/** Rows may come in several batches. Columns are only ever added and widened, and the headings then come again. */
export class Table {
  private readonly columns: Column[];
  private readonly widths = new Map<Column, number>();

  constructor({ wide, withNamespace }: { wide: boolean; withNamespace: boolean }) {
    this.columns = columnsOf(wide, withNamespace);
  }

  linesOf(items: Item[]): string[] {
    if (items.length === 0) return [];
    const columns = this.columns.filter((column) => this.widths.has(column) || items.some(column.when ?? Boolean));
    const headings = columns.map(({ heading }) => heading);
    const rows = items.map((item) => columns.map(({ cell }) => plain(String(cell(item) ?? '')) || '-'));
    let moved = false;
    const widths = columns.map((column, at) => {
      const before = this.widths.get(column);
      const width = rows.reduce((most, row) => Math.max(most, row[at]?.length ?? 0), before ?? column.heading.length);
      moved ||= before === undefined || (width > before && at < columns.length - 1);
      this.widths.set(column, width);
      return width;
    });
    return (moved ? [headings, ...rows] : rows).map((row) =>
      row
        .map((cell, at) => cell.padEnd(widths[at] ?? 0))
        .join('   ')
        .trimEnd(),
    );
  }

  /** Equal for two items whose rows differ in nothing but ages. */
  contentOf(item: Item): string {
    return JSON.stringify(this.columns.map(({ cell, lasting = cell }) => lasting(item)));
  }
}
