import { type KubeOptions, withManagement } from '../management.js';
import { isPolicyName, objectName, printedName } from '../names.js';
import { print, printLines, printNext, printWarning } from '../output.js';
import { parseSelector } from '../selector.js';
import type { Query } from './query.js';
import { reportOf } from './report.js';
import { Table } from './table.js';
import { type Printer, watchStatus } from './watch.js';

interface StatusOptions extends KubeOptions {
  allNamespaces?: boolean;
  selector?: string;
  state?: Query['states'];
  watch?: boolean;
  output: 'text' | 'wide' | 'name' | 'json' | 'yaml';
}

export async function statusCommand(names: string[], options: StatusOptions): Promise<void> {
  const { allNamespaces, selector, output } = options;
  for (const name of names) objectName(name);
  const matches = selector === undefined ? undefined : parseSelector(selector);
  await withManagement(options, async ({ kube, namespace: present }) => {
    const namesIn = allNamespaces ? undefined : present;
    // A policy belongs to no namespace.
    const namespace = names.some(isPolicyName) ? options.namespace : namesIn;
    const query: Query = { namespace, namesIn, names, matches, states: options.state };
    const printer = printerFor(output, namespace === undefined);
    if (options.watch) return watchStatus(kube, query, printer);

    const { items: byUid, missing } = await reportOf(kube, query, printWarning);
    const items = [...byUid.values()];
    if (output === 'json' || output === 'yaml') print({ items }, output);
    else if (items.length > 0) printer.print(items);
    else if (missing.length === 0) console.error('No control plane or pool was selected.');
    // A throw would exit at once, and cut off what a pipe has not taken yet.
    for (const sentence of missing) printWarning(`quorate: ${sentence}`);
    if (missing.length > 0) process.exitCode = 1;
  });
}

function printerFor(output: StatusOptions['output'], withNamespace: boolean): Printer {
  if (output === 'json' || output === 'yaml')
    return {
      print(items) {
        for (const item of items) printNext(item, output);
      },
      contentOf: (item) => JSON.stringify(item),
    };
  const table = new Table({ wide: output === 'wide', withNamespace });
  return {
    print: (items) => printLines(output === 'name' ? items.map(printedName) : table.linesOf(items)),
    contentOf: (item) => table.contentOf(item),
  };
}
