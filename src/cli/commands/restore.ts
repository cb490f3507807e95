import { type Command, Option } from 'commander';
import { parseDuration } from '../duration.js';
import { parseTime } from './backup.js';
import { inNamespace, output, reason } from './flags.js';

export function addRestoreCommand(program: Command): void {
  const collect = (name: string, earlier: string[] = []): string[] => [...earlier, name];
  inNamespace(
    program,
    'restore <name>',
    'bring a cluster back from a backup, on new hosts; the old ones are destroyed',
    ['restore demo', 'restore demo --dry-run', 'restore demo --at 2027-01-31T14:05:00Z --even-with-quorum'],
  )
    .option('--backup <id>', 'this snapshot, without later changes (default: the newest, with them)')
    .option('--at <time>', 'the state at this time', parseTime)
    .addOption(
      new Option('--from-file <file>', "a snapshot, or a member's snap/db, in place of a backup").conflicts([
        'backup',
        'at',
      ]),
    )
    .option('--policy <name>', "use this BackupPolicy's store (default: the cluster's own)")
    .option('--without-webhook <name>', 'leave this webhook configuration out of the data; may be repeated', collect)
    .option('--fence-first', 'there is no spare host: destroy the old ones before a new one holds the data')
    .option('--even-with-quorum', 'go on although the cluster has quorum, or may have')
    .option('--without-backup', 'do not back up a cluster that has quorum first')
    .addOption(reason)
    .option('-y, --yes', 'do not ask')
    .option('--dry-run', 'stop after the checks and the build, and change nothing')
    .option('--timeout <duration>', 'stop waiting after this long; the restore goes on (default: never)', parseDuration)
    .addOption(output('text', 'json', 'yaml'))
    .action(async (name, options) => (await import('../restore/restore.js')).restoreCommand(name, options));
}
