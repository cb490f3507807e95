import { type Command, Option } from 'commander';
import { InputError } from '../input-error.js';
import { operandsOf } from '../plan-operands.js';
import { inNamespace, output, reason } from './flags.js';

/** The commands that predict a change, or ask for one. */
export function addChangeCommands(program: Command): void {
  const snapshot = new Option(
    '--snapshot <file>',
    'use this snapshot and no server; alone, it gives only the next step',
  );
  inNamespace(
    program,
    'plan [name] [file...]',
    'say what manifests change: in every control plane and pool, or step by step in one',
    [
      'plan -R -f clusters/ --detailed-exitcode',
      'plan -f clusters/*.yaml',
      'plan demo -f cluster.yaml',
      'plan demo -f cluster.yaml --detailed-exitcode -o json',
      'plan demo',
      'plan pool/demo-workers -f workers.yaml',
      'plan --snapshot demo.json -f cluster.yaml',
      'plan --snapshot demo.json',
    ],
  )
    .option(
      '-f, --filename <file>',
      'a file or a folder of manifests in YAML or JSON, or - for standard input; may be repeated',
      (file: string, earlier: string[] = []) => [...earlier, file],
    )
    .option('-R, --recursive', 'read the subfolders of a folder too')
    .option('--no-variables', "read the files as they are, without filling in clusterctl's variables")
    .addOption(snapshot.conflicts(['namespace', 'kubeconfig', 'context']))
    .option('--detailed-exitcode', 'exit with 3 if Machines would change, and with 4 if it would be held up')
    .addOption(output('text', 'json', 'yaml'))
    .action(async (first, others, given) => {
      const { name, files } = operandsOf(first === undefined ? [] : [first, ...others], given.filename !== undefined);
      const options = { ...given, filename: given.filename?.concat(files) };
      // An unset shell variable must not plan the fleet in the place of one control plane.
      if (!name && !options.snapshot && (name === '' || !options.filename))
        throw new InputError("give a control plane's name, -f or --snapshot");
      if (/^(rollout)?policy\//.test(name ?? ''))
        throw new InputError('to plan a change to a policy, give -f and no name');
      if (name?.startsWith('pool/'))
        await (await import('../forecast-fleet.js')).poolCommand(name.slice('pool/'.length), options);
      else if (!name && !options.snapshot) await (await import('../forecast-fleet.js')).fleetCommand(options);
      else if (name || options.filename || options.detailedExitcode)
        await (await import('../forecast.js')).forecastCommand(name, options);
      else await (await import('../plan.js')).planCommand(options);
    });

  inNamespace(program, 'restart <name>', 'replace every Machine of a control plane or a pool once', [
    'restart demo --dry-run',
    'restart -n edge edge-control-plane',
    'restart pool/demo-workers',
  ])
    .option('--dry-run', 'say what would happen, and write nothing')
    .addOption(reason)
    .addOption(output('text', 'json', 'yaml'))
    .action(async (name, options) => (await import('../replace.js')).restartCommand(name, options));

  inNamespace(program, 'replace <machine>', 'replace one Machine of a control plane or a worker pool', [
    'replace demo-control-plane-x7k2p --dry-run',
    'replace -n edge edge-workers-5d9fq-b4m8z',
  ])
    .option('--dry-run', 'say what would happen, and write nothing')
    .addOption(reason)
    .addOption(output('text', 'json', 'yaml'))
    .action(async (machine, options) => (await import('../replace.js')).replaceCommand(machine, options));
}
