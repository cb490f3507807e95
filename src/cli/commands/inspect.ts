import type { Command } from 'commander';
import { allNamespaces, inNamespace, output, selector } from './flags.js';

/** The commands that read the current state from Kubernetes. */
export function addInspectCommands(program: Command): void {
  inNamespace(program, 'status', 'list control planes and worker pools: whether each serves, and what it is doing', [
    'status -A',
    'status -l site=edge -o json',
  ])
    .addOption(allNamespaces)
    .addOption(selector)
    .addOption(output('text', 'json', 'yaml'))
    .action(async (options) => (await import('../status.js')).statusCommand(options));

  inNamespace(
    program,
    'explain <name>',
    'say whether a control plane serves, what it waits for, and what is safe to do',
    ['explain demo', 'explain policy/fleet', 'explain -n edge edge-control-plane -o yaml'],
  )
    .addOption(output('text', 'json', 'yaml'))
    .action(async (name, options) => (await import('../explain.js')).explainCommand(name, options));

  inNamespace(program, 'kubeconfig <cluster>', "print a workload cluster's admin kubeconfig", [
    'kubeconfig demo > demo.kubeconfig',
  ]).action(async (cluster, options) => (await import('../kubeconfig.js')).kubeconfigCommand(cluster, options));

  inNamespace(program, 'snapshot <name>', 'print all that the planner sees of a control plane, without secrets', [
    'snapshot demo -o yaml',
  ])
    .addOption(output('json', 'yaml'))
    .action(async (name, options) => (await import('../snapshot.js')).snapshotCommand(name, options));
}
