import { type Command, Option } from 'commander';
import { allNamespaces, inNamespace, output, parseGeneration, reason, selector, withCluster } from './flags.js';

/** The commands that say when a rollout may go on. */
export function addRolloutCommands(program: Command): void {
  inNamespace(program, 'hold [name...]', 'stop rollouts after the current Machine; repairs go on', [
    'hold demo --reason "latency is up"',
    'hold -A --name INC-42 --reason "the registry is down"',
    'hold policy/fleet pool/demo-workers',
  ])
    .addOption(allNamespaces)
    .addOption(selector)
    .option('--name <name>', 'names the hold, so that it stands beside others and is lifted alone')
    .option('--reason <text>', 'what status will say', 'no reason was given')
    .addOption(output('text', 'json', 'yaml'))
    .action(async (names, options) => (await import('../hold/hold.js')).holdCommand(names, options));

  inNamespace(program, 'resume [name...]', 'lift a hold', ['resume demo', 'resume -A --name INC-42'])
    .addOption(allNamespaces)
    .addOption(selector)
    .option('--name <name>', 'the hold to lift (default: your own)')
    .addOption(new Option('--all-holds', "lift every hold, other people's too").conflicts('name'))
    .option('--without-policy', 'also let a rollout go on whose RolloutPolicy has gone')
    .addOption(reason)
    .addOption(output('text', 'json', 'yaml'))
    .action(async (names, options) => (await import('../hold/hold.js')).liftCommand(names, options));

  inNamespace(
    program,
    'override <name>',
    "let one control plane's current change go now, past its holds and its policy",
    ['override demo --reason "revert for INC-42"'],
  )
    .requiredOption(reason.flags, reason.description)
    .option('--generation <number>', 'refuse unless the spec is at this generation', parseGeneration)
    .option('--dry-run', 'only show the change, and what it would pass')
    .option('-y, --yes', 'do not ask; without a terminal it never does')
    .addOption(output('text', 'json', 'yaml'))
    .action(async (name, options) => (await import('../hold/override.js')).overrideCommand(name, options));

  withCluster(
    program,
    'approve <policy> <wave>',
    "show the rollouts that wait in a RolloutPolicy's wave, and approve them",
    [
      'approve fleet production',
      'approve fleet production --dry-run',
      'approve fleet production --yes --change 3f9a01c2 --reason CHG-1234',
    ],
  )
    .option('--change <id>', "fail unless the policy's status still names this change for the wave")
    .option('--dry-run', 'only show them')
    .option('-y, --yes', 'do not ask; without a terminal it never does')
    .addOption(reason)
    .addOption(output('text', 'json', 'yaml'))
    .action(async (policy, wave, options) =>
      (await import('../policy/decide.js')).approveCommand(policy, wave, options),
    );

  withCluster(
    program,
    'revoke <policy> <wave>',
    "take a wave's approval back; its rollouts stop after the current Machine",
    ['revoke fleet production --reason "errors are up"'],
  )
    .addOption(reason)
    .addOption(output('text', 'json', 'yaml'))
    .action(async (policy, wave, options) =>
      (await import('../policy/decide.js')).revokeCommand(policy, wave, options),
    );

  const gate = program.command('gate').description('open or fail the gate at the end of a wave');
  for (const [verb, description] of [
    ['open', 'let the later waves go on'],
    ['fail', 'halt the policy, until the wave gets another change or the gate is opened'],
  ] as const)
    withCluster(gate, `${verb} <policy> <wave>`, description, [`${verb} fleet canary --ticket 3f9a01c2b7d4`])
      .option('--ticket <id>', 'refuse if the wave has changed since the gate had this ticket')
      .addOption(reason)
      .addOption(output('text', 'json', 'yaml'))
      .action(async (policy, wave, options) =>
        (await import('../policy/decide.js')).gateCommand(`${verb}Gate`, policy, wave, options),
      );
}
