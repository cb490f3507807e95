import { Command, CommanderError } from 'commander';
import { causeOf } from '../api/cause.js';
import { plain } from '../api/text.js';
import { VERSION } from '../package-root.js';
import { addBackupCommands } from './commands/backup.js';
import { addCaCommands } from './commands/ca.js';
import { addChangeCommands } from './commands/change.js';
import { addCompletionCommands } from './commands/completion.js';
import { addEtcdCommands } from './commands/etcd.js';
import { addFollowCommands } from './commands/follow.js';
import { addInspectCommands } from './commands/inspect.js';
import { addLocalCommands } from './commands/local.js';
import { addMigrateCommands } from './commands/migrate.js';
import { addRolloutCommands } from './commands/pace.js';
import { addRestoreCommand } from './commands/restore.js';
import { addServeCommands } from './commands/serve.js';
import { addSupportBundleCommand } from './commands/support-bundle.js';
import { InputError } from './input-error.js';
import { exitOnSignalsAsProcessOne } from './signals.js';

exitOnSignalsAsProcessOne();
// A reader such as `head` may go away, and a freeze must not stop half way for that.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

// kubectl finds a plugin by the name of its file.
const name = process.argv[1]?.match(/kubectl-quorate(\.js)?$/) ? 'kubectl quorate' : 'quorate';

// A command loads its code only when it runs: the Kubernetes and Temporal libraries take a second to import.
const program = new Command(name)
  .description("Kubernetes control planes run as Temporal workflows. A Cluster's name will do for its control plane's.")
  // With commander's -V, any flag's value that starts so would be taken for it.
  .version(VERSION, '--version', 'print the version')
  // Or `wait NAME --version v1.34.3` would print the version, and succeed.
  .enablePositionalOptions()
  .exitOverride();
addInspectCommands(program);
addFollowCommands(program);
addSupportBundleCommand(program);
addChangeCommands(program);
addRolloutCommands(program);
addBackupCommands(program);
addRestoreCommand(program);
addEtcdCommands(program);
addCaCommands(program);
addMigrateCommands(program);
addServeCommands(program);
addLocalCommands(program);
addCompletionCommands(program);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else {
    const message = error instanceof Error && error.message ? error.message : causeOf(error);
    console.error(`quorate: ${message.split('\n').map(plain).join('\n')}`);
    // A Temporal worker that failed to start leaves a thread behind, which would keep the process alive.
    process.exit(error instanceof InputError ? 2 : 1);
  }
}
