import { type Command, InvalidArgumentError } from 'commander';
import { parseDuration } from '../duration.js';
import { inNamespace, namespace, output, withCluster, withTemporal } from './flags.js';

/** The commands that follow a control plane through time. */
export function addFollowCommands(program: Command): void {
  inNamespace(
    program,
    'wait <name>',
    'show the progress of a control plane, a pool or a policy until its spec is met',
    ['wait demo --timeout 30m', 'wait pool/demo-workers --generation 4 -o json', 'wait policy/fleet --wave canary'],
  )
    .option('--generation <number>', 'this generation of the spec, or a later one (default: current)', generation)
    .option('--timeout <duration>', 'fail after this long (default: never)', parseDuration)
    .option('--wave <name>', 'of a policy: only until this wave has finished and soaked')
    .option('--while-blocked', 'keep waiting when it needs manual action, instead of failing')
    .addOption(output('text', 'json', 'yaml'))
    .action(async (name, options) => (await import('../wait.js')).waitCommand(name, options));

  withTemporal(
    withCluster(program, 'history <name>', "list a control plane's operations, as far back as Temporal keeps them", [
      'history demo',
      'history -n edge edge-control-plane -o json',
    ]),
  )
    .addOption(namespace)
    .addOption(output('text', 'json', 'yaml'))
    .action(async (name, options) => (await import('../history/history.js')).historyCommand(name, options));
}

function generation(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('Expected a whole number from 1.');
  return Number(text);
}
