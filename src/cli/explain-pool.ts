// A worker pool, from its status and its Machines'. The workload cluster is not read.
import { causeOf } from '../api/cause.js';
import { type Machine, Machines } from '../api/machine.js';
import { Label } from '../api/names.js';
import { isDeleting } from '../api/objects.js';
import type { MachineDeployment } from '../api/pool.js';
import { argument, table } from '../api/text.js';
import type { Kube } from '../clients/kube/kube.js';
import { machinesBy, type Summary, summaryOf, versionOf } from '../control-plane/explain/summary.js';
import { signed } from '../objects/audit.js';
import { conditionOf, isFalse } from '../objects/conditions.js';
import { holdTitle, resumeCommand } from '../objects/hold.js';
import { ageOf } from './duration.js';
import { type OutputOptions, printAs } from './output.js';

interface Row {
  machine: string;
  version?: string;
  node?: string;
  /** The status of the condition. */
  ready: string;
  upToDate: string;
  note?: string;
}

interface PoolExplanation extends Summary {
  generation?: number;
  /** Absent while that is unknown. */
  serving?: boolean;
  cause?: string;
  advice: string[];
  warnings: string[];
  /** Absent where the Machines could not be read. */
  rows?: Row[];
}

export async function explainPool(kube: Kube, pool: MachineDeployment, options: OutputOptions): Promise<void> {
  const { namespace, generation } = pool.metadata;
  const warnings: string[] = [];
  const machines = await kube
    .list(Machines, { namespace, labels: { [Label.clusterName]: pool.spec.clusterName } })
    .then(
      (all) => machinesBy(all)(pool),
      (error: unknown) => void warnings.push(`Its Machines could not be read: ${causeOf(error)}`),
    );
  const summary = summaryOf(pool, machines ?? []);
  // Only Quorate writes the condition.
  if (summary.holds && pool.status?.conditions && !conditionOf(pool, 'Blocked'))
    warnings.push('Cluster API runs this pool, and honours no hold. Set its spec.paused.');
  const explanation: PoolExplanation = {
    ...summary,
    generation,
    serving: summary.available === 'Unknown' ? undefined : summary.available === 'True',
    cause: conditionOf(pool, summary.operation ?? '')?.message || undefined,
    advice: adviceOn(pool, summary, machines ?? []),
    warnings,
    rows: machines?.map(rowOf),
  };
  printAs(options, explanation, () => linesOf(explanation, conditionOf(pool, 'Available')?.message));
}

function rowOf(machine: Machine): Row {
  const statusOf = (type: string): string => conditionOf(machine, type)?.status ?? 'Unknown';
  const said = (what: string, type: string): string => {
    const { message, reason } = conditionOf(machine, type) ?? {};
    return message || reason ? `${what}: ${message || reason}` : what;
  };
  const notes = [
    isDeleting(machine) && said('being deleted', 'Deleting'),
    isFalse(machine, 'HealthCheckSucceeded') && said('failed its health check', 'HealthCheckSucceeded'),
    statusOf('Ready') !== 'True' && said(isFalse(machine, 'Ready') ? 'not ready' : 'readiness unknown', 'Ready'),
    isFalse(machine, 'UpToDate') && (conditionOf(machine, 'UpToDate')?.message || 'outdated'),
  ];
  return {
    machine: machine.metadata.name,
    version: versionOf(machine),
    node: machine.status?.nodeRef?.name,
    ready: statusOf('Ready'),
    upToDate: statusOf('UpToDate'),
    note: notes.find(Boolean) || undefined,
  };
}

function adviceOn(pool: MachineDeployment, { holds = [], replicas }: Summary, machines: Machine[]): string[] {
  const namespace = `-n ${argument(pool.metadata.namespace)}`;
  const down = machines.find((machine) => !isDeleting(machine) && machine.status?.nodeRef && isFalse(machine, 'Ready'));
  return [
    ...holds.map((hold) => `To lift the ${holdTitle(hold)}, run: ${resumeCommand(pool, hold)}`),
    ...(down
      ? [`To replace a Machine that stays unready, run: quorate replace ${namespace} ${argument(down.metadata.name)}`]
      : []),
    ...(replicas.unknown > 0
      ? [
          `Its Nodes cannot be read, and may be well. See: quorate explain ${namespace} ${argument(pool.spec.clusterName)}`,
        ]
      : []),
  ];
}

function linesOf(explanation: PoolExplanation, availability: string | undefined): string[] {
  const { kind, namespace, name, version, cluster, serving, replicas, operation, cause, state, reason, since, rows } =
    explanation;
  const answer = (label: string, texts: (string | undefined)[]): string[][] =>
    texts.flatMap((text) => text || []).map((text, at) => [at === 0 ? `${label}:` : '', text]);
  const lasting = since ? ` since ${since}, ${ageOf(Date.now() - Date.parse(since))} ago` : '';
  const running = explanation.runningVersions?.map((count) => `${count.replicas ?? 'some'} on ${count.version}`);
  const message =
    state === 'Pending' ? `Generation ${explanation.generation} has not been observed yet.` : explanation.message;
  const answers = [
    ...answer('Cluster', [cluster]),
    ...answer('Serving', [
      serving ? 'yes' : `${serving === false ? 'no' : 'unknown'}${availability ? `: ${availability}` : ''}`,
    ]),
    ...answer('Machines', [
      `${replicas.desired} wanted, ${replicas.current} exist, ${replicas.ready} ready, ${replicas.upToDate ?? '?'} up to date`,
      running?.join(', '),
    ]),
    ...answer('Operation', [operation && (cause ? `${operation}: ${cause}` : operation)]),
    ...answer('Hold', explanation.holds?.map((hold) => `The ${holdTitle(hold)} was placed${signed(hold)}.`) ?? []),
    ...answer('State', [
      `${state}${reason && reason !== state ? ` (${reason})` : ''}${lasting}.`,
      message === cause ? undefined : message,
    ]),
    ...answer('What is safe', explanation.advice),
    ...answer('Attention', explanation.warnings),
  ];
  const cells = rows?.map((row) => [
    row.machine,
    row.version ?? '-',
    row.node ?? '-',
    row.ready,
    row.upToDate,
    row.note ?? '',
  ]);
  const machines = cells?.length
    ? table([['MACHINE', 'VERSION', 'NODE', 'READY', 'UP-TO-DATE', 'NOTE'], ...cells])
    : ['No Machines.'];
  return [
    `${kind} ${namespace}/${name}${version ? `, ${version}` : ''}`,
    '',
    ...table(answers),
    ...(cells ? ['', ...machines] : []),
  ];
}
