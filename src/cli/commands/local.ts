import { type Command, Option } from 'commander';
import type { Fault } from '../dev/fault.js';
import { command, duration, namespace } from './flags.js';

const FAULTS: [Fault, string][] = [
  ['power-off', "kill every process of a Machine's host, which stays off until power-on"],
  ['power-on', "boot a Machine's host again, from the same disk"],
  ['cut-off', "silently drop all traffic of a Machine's host, until heal"],
  ['heal', "connect a Machine's host to its network again"],
];

/** The commands that make and end faults on local machines. */
export function addLocalCommands(program: Command): void {
  const local = program.command('local').description('make a fault on a local machine of quorate dev, or end one');
  for (const [fault, description] of FAULTS)
    command(local, `${fault} <machine>`, description, [`${fault} demo-control-plane-x7k2p`])
      .addOption(new Option('--dir <folder>', 'the folder of quorate dev').env('QUORATE_DEV_DIR').default('.quorate'))
      .option('--kubeconfig <file>', "the management cluster's kubeconfig (default: the one in that folder)")
      .addOption(namespace)
      .addOption(duration('--timeout', "how long to wait for the Machine's conditions to show its power state", '2m'))
      .action(async (machine, options) => (await import('../dev/fault.js')).faultCommand(fault, machine, options));
}
