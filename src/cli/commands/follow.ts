import { type Command, InvalidArgumentError } from 'commander';
import { durationMs } from '../../api/duration.js';
import { parseDuration } from '../duration.js';
import { parseTime } from './backup.js';
import { allNamespaces, inNamespace, output, parseGeneration, selector, withTemporal } from './flags.js';

/** The commands that follow a control plane through time. */
export function addFollowCommands(program: Command): void {
  inNamespace(
    program,
    'wait <name>',
    'show the progress of a control plane, a pool or a policy until its spec is met',
    ['wait demo --timeout 30m', 'wait pool/demo-workers --generation 4 -o json', 'wait policy/fleet --wave canary'],
  )
    .option('--generation <number>', 'this generation of the spec, or a later one (default: current)', parseGeneration)
    .option('--timeout <duration>', 'fail after this long (default: never)', parseDuration)
    .option('--wave <name>', 'of a policy: only until this wave has finished and soaked')
    .option('--while-blocked', 'keep waiting when it needs manual action, instead of failing')
    .addOption(output('text', 'json', 'yaml'))
    .action(async (name, options) => (await import('../wait.js')).waitCommand(name, options));

  withTemporal(
    inNamespace(program, 'history [name]', 'list past operations, and who has held, approved or asked for them', [
      'history demo --steps',
      'history -A --since 24h',
      'history policy/fleet',
      'history -n edge edge-control-plane -o json',
    ]),
  )
    .addOption(allNamespaces)
    .addOption(selector)
    .option('--steps', "also each operation's steps, waits, holds and approvals")
    .option(
      '--since <duration|time>',
      'only what had not ended by then, such as 24h, 7d or 2027-01-31T14:05:00Z',
      since,
    )
    .addOption(output('text', 'json', 'yaml'))
    .action(async (name, options) => (await import('../history/history.js')).historyCommand(name, options));
}

function since(text: string): number {
  if (/^\d{4}-/.test(text)) return parseTime(text);
  const ms = durationMs(text.replace(/^(\d+(?:\.\d+)?)d/, (_, days) => `${days * 24}h`));
  if (!ms) throw new InvalidArgumentError('Expected a duration such as 24h or 7d, or a time with its zone.');
  return Date.now() - ms;
}
