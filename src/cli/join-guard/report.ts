import { WorkloadPool } from '../../clients/workload/pool.js';
import type { Verdict } from '../../join-guard/answer.js';
import { checkNamespace, type KubeOptions, withManagement } from '../management.js';
import { type OutputOptions, print } from '../output.js';
import { type Item, readPools } from './read.js';

const LABELS: Record<Verdict, string> = {
  canJoin: 'can join',
  idle: 'idle',
  cannotJoin: 'cannot join',
  unknown: 'unknown',
  skipped: 'skipped',
};

export async function reportCommand(options: KubeOptions & OutputOptions & { selector?: string }): Promise<void> {
  checkNamespace(options.namespace);
  await withManagement(options, async ({ kube }) => {
    const workloads = new WorkloadPool(kube);
    const items = await readPools(kube, workloads, options).finally(() => workloads.close());
    if (options.output !== 'text') print({ items }, options.output);
    else if (items.length === 0) console.error('No pool or waiting Machine was found.');
    else for (const item of items) console.log(linesOf(item).map(printable).join('\n  '));
    if (items.some(({ verdict }) => verdict === 'cannotJoin' || verdict === 'unknown')) process.exitCode = 1;
  });
}

function linesOf({ kind, namespace, name, verdict, summary, waiting, findings }: Item): string[] {
  return [
    `${name ? `${kind} ${namespace}/${name}` : `Every ${kind}`}: ${LABELS[verdict]}. ${summary}`,
    ...(waiting.length > 0 && kind !== 'Machine' ? [`Waiting: ${waiting.join(', ')}`] : []),
    ...findings.map(({ reason, message }) => `${reason}: ${message}`),
  ];
}

/** Annotations and versions are anybody's text, and must not steer the terminal. */
function printable(line: string): string {
  return line.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
