import type { Command } from 'commander';
import { inNamespace, output, withCluster } from './flags.js';

/** The commands that say when a rollout may go on. */
export function addRolloutCommands(program: Command): void {
  inNamespace(program, 'hold <name>', "stop a control plane's rollout after the current Machine; repairs go on", [
    'hold demo --reason "latency is up"',
  ])
    .option('--reason <text>', 'what status will say', 'no reason was given')
    .addOption(output('text', 'json', 'yaml'))
    .action(async (name, options) => (await import('../pace.js')).holdCommand(name, options.reason, options));

  inNamespace(program, 'resume <name>', 'remove the hold from a control plane', ['resume demo'])
    .option('--without-policy', 'also let a rollout go on whose RolloutPolicy has gone')
    .addOption(output('text', 'json', 'yaml'))
    .action(async (name, options) => (await import('../pace.js')).holdCommand(name, null, options));

  withCluster(program, 'approve <policy> <wave>', "approve the rollouts that now wait in a RolloutPolicy's wave", [
    'approve fleet production',
    'approve fleet production --change 3f9a01c2',
  ])
    .option('--change <id>', "fail unless the policy's status still names this change for the wave")
    .addOption(output('text', 'json', 'yaml'))
    .action(async (policy, wave, options) => (await import('../pace.js')).approveCommand(policy, wave, options));
}
