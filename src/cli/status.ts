import { Machines } from '../api/machine.js';
import { MachineDeployments } from '../api/pool.js';
import { table } from '../api/text.js';
import type { BackupStanding } from '../backup/standing.js';
import { ignoring } from '../clients/kube/kube.js';
import { machinesBy, type Summary, summaryOf } from '../control-plane/explain/summary.js';
import { readPolicies } from '../control-plane/read/policies.js';
import { isHandoverLost, lossSentence } from '../control-plane/status/lost-handover.js';
import { keyOf, policiesOf } from '../rollout-policy/rules.js';
import { pacingOf, progressOf } from '../rollout-policy/turn.js';
import { backupCell, readStandings } from './backup/standing.js';
import { ageOf } from './duration.js';
import { listPlanes } from './fleet.js';
import { type KubeOptions, withManagement } from './management.js';
import { type OutputOptions, print, printLines, printWarning } from './output.js';

const HEADINGS = ['NAME', 'AVAILABLE', 'READY', 'UP-TO-DATE', 'CAN-LOSE', 'VERSION', 'OPERATION', 'STATE', 'FOR'];

type Item = Summary & { backup?: BackupStanding };

interface StatusOptions extends KubeOptions, OutputOptions {
  allNamespaces?: boolean;
  selector?: string;
}

export async function statusCommand(options: StatusOptions): Promise<void> {
  await withManagement(options, async ({ kube, namespace: present }) => {
    const namespace = options.allNamespaces ? undefined : present;
    const planes = await listPlanes(kube, namespace, options.selector);
    const [pools, machines, { policies, error }, backupOf] = await Promise.all([
      kube.listing(MachineDeployments, { namespace }, { selector: options.selector }).catch(ignoring('NotFound')),
      kube.list(Machines, { namespace }),
      readPolicies(kube),
      readStandings(kube, namespace),
    ]);
    const machinesOf = machinesBy(machines);
    if (error && planes.some(progressOf)) printWarning(`quorate: waves and places are left out: ${error}`);
    for (const plane of planes.filter(isHandoverLost)) printWarning(`quorate: ${keyOf(plane)}: ${lossSentence(plane)}`);
    const paced = planes.map((plane): Item => {
      const pacing = pacingOf(policiesOf(policies, { plane }), { plane }, progressOf(plane), Date.now());
      return { ...summaryOf(plane, machinesOf(plane)), pacing, backup: backupOf(plane) };
    });
    const items = [...paced, ...(pools?.items ?? []).map((pool) => summaryOf(pool, machinesOf(pool)))];
    if (options.output !== 'text') print({ items }, options.output);
    else if (items.length === 0) console.error('No control plane or pool was selected.');
    else printLines(tableOf(items, namespace === undefined));
  });
}

function tableOf(items: Item[], withNamespace: boolean): string[] {
  const paced = items.some(({ pacing }) => pacing);
  const held = items.some(({ hold }) => hold !== undefined);
  const backedUp = items.some(({ backup }) => backup);
  const rows = items.map((item) => {
    const { replicas, lastSeen, etcd, since, pacing } = item;
    return [
      item.namespace ?? '',
      `${item.kind === MachineDeployments.kind ? 'pool/' : ''}${item.name}`,
      item.available,
      `${replicas.ready}/${replicas.desired}${lastSeen ? ` (${replicas.unknown} unknown, last seen ${lastSeen})` : ''}`,
      String(replicas.upToDate ?? '?'),
      String(etcd?.canLose ?? (item.kind === MachineDeployments.kind ? '-' : '?')),
      item.version ?? '-',
      item.operation ?? '-',
      item.reason && item.reason !== item.state ? `${item.state} (${item.reason})` : item.state,
      since ? ageOf(Date.now() - Date.parse(since)) : '-',
      ...(paced ? [pacing?.wave, pacing?.place, pacing?.windowOpenUntil ? 'open' : pacing?.nextWindow] : []).map(
        (cell) => String(cell ?? '-'),
      ),
      ...(backedUp ? [backupCell(item.backup)] : []),
      ...(held ? [item.hold === undefined ? '-' : item.hold || 'held'] : []),
    ];
  });
  const headings = [
    ...HEADINGS,
    ...(paced ? ['WAVE', 'PLACE', 'WINDOW'] : []),
    ...(backedUp ? ['BACKUP'] : []),
    ...(held ? ['HOLD'] : []),
  ];
  return table([['NAMESPACE', ...headings], ...rows].map((row) => row.slice(withNamespace ? 0 : 1)));
}
