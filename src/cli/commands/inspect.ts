import type { Command } from 'commander';
import { allNamespaces, namespace, output, selector, withCluster } from './flags.js';

/** The commands that read the current state from Kubernetes. */
export function addInspectCommands(program: Command): void {
  withCluster(program, 'status', 'list control planes and worker pools: whether each serves, and what it is doing', [
    'status -A',
    'status -l site=edge -o json',
  ])
    .addOption(namespace)
    .addOption(allNamespaces)
    .addOption(selector)
    .addOption(output('text', 'json', 'yaml'))
    .action(async (options) => (await import('../status.js')).statusCommand(options));

  withCluster(
    program,
    'explain <name>',
    'say whether a control plane serves, what it waits for, and what is safe to do',
    ['explain demo', 'explain -n edge edge-control-plane -o yaml'],
  )
    .addOption(namespace)
    .addOption(output('text', 'json', 'yaml'))
    .action(async (name, options) => (await import('../explain.js')).explainCommand(name, options));

  withCluster(program, 'kubeconfig <cluster>', "print a workload cluster's admin kubeconfig", [
    'kubeconfig demo > demo.kubeconfig',
  ])
    .addOption(namespace)
    .action(async (cluster, options) => (await import('../kubeconfig.js')).kubeconfigCommand(cluster, options));

  withCluster(program, 'snapshot <name>', 'print all that the planner sees of a control plane, without secrets', [
    'snapshot demo -o yaml',
  ])
    .addOption(namespace)
    .addOption(output('json', 'yaml'))
    .action(async (name, options) => (await import('../snapshot.js')).snapshotCommand(name, options));
}
