import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../duration.js';
import { inNamespace, output, reason } from './flags.js';

export function parseTime(text: string): number {
  // Without a zone it would be the local time of whoever reads the runbook.
  if (/^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/.test(text) && Date.parse(text))
    return Date.parse(text);
  throw new InvalidArgumentError('Expected a time with its zone, such as 2027-01-31T14:05:00Z.');
}

export function addBackupCommands(program: Command): void {
  const backup = program.command('backup').description('take, list and download backups of etcd');
  const formats = (): Option => output('text', 'json', 'yaml');
  const policy = (): Option =>
    new Option('--policy <name>', "read this BackupPolicy's store (default: the cluster's own)");
  inNamespace(backup, 'create <name>', 'take a backup now, and wait until it is verified', ['create demo'])
    .option('--timeout <duration>', 'stop waiting after this long; the request stands (default: never)', parseDuration)
    .addOption(formats())
    .action(async (name, options) => (await import('../backup/create.js')).createCommand(name, options));
  inNamespace(backup, 'list [name]', 'list the backups in the store, of one cluster or of the namespace', [
    'list demo',
    'list -o json',
  ])
    .addOption(policy())
    .addOption(formats())
    .action(async (name, options) => (await import('../backup/list.js')).listCommand(name, options));
  inNamespace(backup, 'get <name>', 'download a backup as a plain etcd snapshot', [
    'get demo --output-file demo.db',
    'get demo --output-file demo.db --at 2027-01-31T14:05:00Z',
  ])
    .requiredOption('--output-file <file>', 'where the snapshot goes')
    .option('--backup <id>', 'this backup (default: the newest)')
    .option('--with-changes', 'add the changes that continuous backup has stored since')
    .option('--at <time>', 'add only the changes up to this time', parseTime)
    .option('--secrets-file <file>', "also write the cluster's CAs and keys there")
    .addOption(policy())
    .addOption(formats())
    .action(async (name, options) => (await import('../backup/get.js')).getCommand(name, options));
  inNamespace(backup, 'skip <name>', "let the upgrade to the spec's version begin without a backup", ['skip demo'])
    .addOption(reason)
    .addOption(formats())
    .action(async (name, options) => (await import('../backup/skip.js')).skipCommand(name, options));
}
