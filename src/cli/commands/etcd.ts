import type { Command } from 'commander';
import { parseDuration } from '../duration.js';
import { inNamespace, output } from './flags.js';

export function addEtcdCommands(program: Command): void {
  const etcd = program.command('etcd').description("maintain a control plane's etcd");
  inNamespace(etcd, 'defragment <name>', 'defragment each member in turn, and wait for the end', [
    'defragment demo',
    'defragment demo --cancel',
  ])
    .option('--cancel', 'withdraw the request; a member that has begun finishes')
    .option('--timeout <duration>', 'stop waiting after this long; the request stands (default: never)', parseDuration)
    .addOption(output('text', 'json', 'yaml'))
    .action(async (name, options) => (await import('../defragment.js')).defragmentCommand(name, options));
}
