import { type Command, Option } from 'commander';
import { InputError } from '../input-error.js';
import { allNamespaces, command, duration, output, selector, withCluster, withTemporal } from './flags.js';

/** Each Temporal worker that failed to start has left a thread behind, which would keep the process alive. */
const exit = (): never => process.exit(0);

/** The commands that run workflows. */
export function addServeCommands(program: Command): void {
  command(
    program,
    'dev',
    'run Temporal, a management cluster, Quorate and local machines on this host, until SIGINT or SIGTERM',
    ['dev --dir /tmp/lab'],
  )
    .option('--dir <folder>', 'where it keeps its state and logs, and resumes from', '.quorate')
    .addOption(duration('--bootstrap-token-ttl', 'the minimum remaining lifetime of a join token', '15m'))
    .action(async (options) => (await import('../dev/dev.js')).devCommand(options));

  withTemporal(
    withCluster(program, 'run', 'watch a management cluster and run its control planes, until SIGINT or SIGTERM', [
      'run --temporal-address temporal:7233 --health-port 8081',
      'run --standalone',
    ]),
  )
    .option('--standalone', "also do the work of Cluster API's core and bootstrap controllers, and install the CRDs")
    .option('--all', 'act on every control plane, not only on those that were handed over')
    .option('-n, --namespace <name>', 'serve this namespace alone (default: all of them)')
    .addOption(new Option('--only <part>', 'leave the other part to other processes').choices(['watcher', 'worker']))
    .option('--trust-temporal', 'let whoever can reach Temporal resume and approve rollouts, bypassing RBAC')
    .option('--health-port <port>', 'answer /healthz, /readyz and /metrics on this port (default: off)')
    .option('--health-host <address>', 'the address to answer them on', '127.0.0.1')
    .addOption(
      duration('--remote-connection-grace-period', 'how long until a cluster, or Temporal, shows as down', '50s'),
    )
    .addOption(duration('--remote-conditions-grace-period', 'how long its last-known conditions are kept', '5m'))
    .addOption(
      duration('--bootstrap-token-ttl', 'with --standalone, the minimum remaining lifetime of a join token', '15m'),
    )
    .addOption(
      new Option('--log-level <level>', 'the least level to log')
        .choices(['debug', 'info', 'warn', 'error'])
        .default('info'),
    )
    .action(async (options) => (await import('../run.js')).runCommand(options).then(exit));

  const guard = withCluster(
    program,
    'join-guard',
    "say whether a new node could join each of KubeOne's or Cluster API's pools; by default it only reads",
    ['join-guard', 'join-guard --heal'],
  )
    .option('-n, --namespace <name>', 'only this namespace (default: every one)')
    .addOption(allNamespaces)
    .addOption(selector)
    .addOption(output('text', 'json', 'yaml'))
    .addOption(
      new Option('--heal', "keep KubeOne's pools joinable, until SIGINT or SIGTERM").conflicts(['selector', 'output']),
    )
    .optionsGroup('With --heal:')
    .option('--revive-inline-tokens', 'bring a dead token that is baked into a config back for 30 minutes')
    .addOption(duration('--join-timeout', 'how long after a repair a Machine that never joined is deleted', '10m'));
  withTemporal(guard).action(async (options) => {
    if (options.heal) return (await import('../join-guard/heal.js')).healCommand(options).then(exit);
    const misplaced = guard.options.find(
      (option) => option.helpGroupHeading && guard.getOptionValueSource(option.attributeName()) === 'cli',
    );
    if (misplaced) throw new InputError(`${misplaced.long} needs --heal`);
    return (await import('../join-guard/report.js')).reportCommand(options);
  });
}
