import { type Command, Option } from 'commander';
import { parseDuration } from '../duration.js';
import { inNamespace, output, reason } from './flags.js';

export function addCaCommands(program: Command): void {
  const ca = program.command('ca').description("renew or rotate a kubeadm cluster's CAs");
  const renew = inNamespace(
    ca,
    'renew <name>',
    'make new CA certificates with the same keys, and replace every Machine once',
    ['renew demo --replace-workers'],
  );
  const rotate = inNamespace(
    ca,
    'rotate <name>',
    'go to new keys in three phases: trust, sign and drop; each run does the next',
    ['rotate demo --dry-run', 'rotate demo --all-phases --replace-workers --yes', 'rotate demo --back'],
  )
    .option('--all-phases', 'do not stop after each phase')
    .addOption(
      new Option('--phase <name>', 'run only this phase, and succeed if it is done already')
        .choices(['trust', 'sign', 'drop', 'signWithOld', 'dropNew'])
        .conflicts('allPhases'),
    )
    .option('--back', 'return to the old keys, which is possible until the drop');
  for (const [verb, command] of [
    ['renew', renew],
    ['rotate', rotate],
  ] as const)
    command
      .option('--replace-workers', "roll the cluster's MachineDeployments, by setting their spec.rollout.after")
      .option('-y, --yes', 'do not ask')
      .option('--dry-run', 'only show what would happen, and what would break')
      .option(
        '--timeout <duration>',
        'stop waiting after this long; the request stands (default: never)',
        parseDuration,
      )
      .addOption(reason)
      .addOption(output('text', 'json', 'yaml'))
      .action(async (name, options) => (await import('../ca/ca.js')).caCommand(verb, name, options));
}
