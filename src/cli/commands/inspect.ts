import { type Command, InvalidArgumentError, Option } from 'commander';
import { allNamespaces, inNamespace, output, selector } from './flags.js';

const STATES = ['Settled', 'Working', 'Waiting', 'Blocked', 'Paused', 'Pending'];

function parseStates(text: string, earlier: string[] = []): string[] {
  const states = text.split(',').map((word) => {
    const state = STATES.find((known) => known.toLowerCase() === word.trim().toLowerCase());
    if (!state) throw new InvalidArgumentError(`Allowed choices are ${STATES.join(', ')}.`);
    return state;
  });
  return [...earlier, ...states];
}

/** The commands that read the current state from Kubernetes. */
export function addInspectCommands(program: Command): void {
  inNamespace(
    program,
    'status [names...]',
    'list control planes and worker pools: whether each serves, and what it is doing',
    [
      'status -A',
      'status demo pool/web --watch',
      'status policy/fleet -o wide',
      'status -A --state blocked,waiting',
      'status -l site=edge -o json',
    ],
  )
    .addOption(allNamespaces)
    .addOption(selector)
    .addOption(
      new Option('--state <states>', 'only those in these states, separated by commas')
        .choices(STATES)
        .argParser(parseStates),
    )
    .option('-w, --watch', 'then print each row again when it changes')
    .addOption(output('text', 'wide', 'name', 'json', 'yaml'))
    .action(async (names, options) => (await import('../status/status.js')).statusCommand(names, options));

  inNamespace(
    program,
    'explain <name>',
    'say whether a control plane or a pool serves, what it waits for, and what is safe to do',
    ['explain demo', 'explain pool/web', 'explain policy/fleet', 'explain -n edge edge-control-plane -o yaml'],
  )
    .addOption(output('text', 'json', 'yaml'))
    .action(async (name, options) => (await import('../explain.js')).explainCommand(name, options));

  inNamespace(program, 'kubeconfig <name>', "print a workload cluster's admin kubeconfig", [
    'kubeconfig demo > demo.kubeconfig',
  ]).action(async (name, options) => (await import('../kubeconfig.js')).kubeconfigCommand(name, options));

  inNamespace(program, 'snapshot <name>', 'print all that the planner sees of a control plane, without secrets', [
    'snapshot demo -o yaml',
  ])
    .addOption(output('json', 'yaml'))
    .action(async (name, options) => (await import('../snapshot.js')).snapshotCommand(name, options));
}
