import type { Command } from 'commander';
import { allNamespaces, command, duration, inNamespace, output, reason, selector, withCluster } from './flags.js';

/** The commands that move control planes between upstream's controller and Quorate. */
export function addMigrateCommands(program: Command): void {
  command(
    program,
    'check',
    'say whether the control planes and policies in some manifests will do for Quorate; it needs no server',
    ['check cluster.yaml', 'check -R clusters/ policies/'],
  )
    .argument('<file...>', 'files or folders of manifests in YAML or JSON, or - for standard input')
    .option('-R, --recursive', 'read the subfolders of a folder too')
    .option('--no-variables', "read the files as they are, without filling in clusterctl's variables")
    .addOption(output('text', 'json', 'yaml'))
    .action(async (files, options) => (await import('../check.js')).checkCommand(files, options));

  withCluster(
    program,
    'shadow',
    'say what Quorate would do with each control plane, and where it disagrees with status; it only reads',
    ['shadow -l site=edge'],
  )
    .option('-n, --namespace <name>', 'only this namespace (default: every one)')
    .addOption(allNamespaces)
    .addOption(selector)
    .addOption(output('text', 'json', 'yaml'))
    .action(async (options) => (await import('../shadow.js')).shadowCommand(options));

  for (const [verb, description] of [
    ['takeover', "move a settled control plane from upstream's controller to Quorate"],
    ['release', "give a control plane back to upstream's controller"],
  ] as const) {
    const handover = inNamespace(program, `${verb} [name]`, description, [
      `${verb} edge-cp`,
      `${verb} -A -l site=edge --dry-run`,
    ])
      .addOption(allNamespaces)
      .addOption(selector)
      .option('--all', 'every control plane in the namespace')
      .option('--dry-run', 'say what would happen, and write nothing')
      .addOption(reason)
      .addOption(duration('--timeout', 'how long to wait for each control plane', '2m'))
      .addOption(output('text', 'json', 'yaml'))
      .action(async (name, options) => (await import('../handover/handover.js')).handoverCommand(verb, name, options));
    if (verb === 'release')
      handover.option('--allow-rollout', 'also where upstream would begin a change that waits for a hold or a policy');
  }
}
