// Temporal as production runs it: its server, on PostgreSQL.
import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { LOOPBACK, portFor } from '../src/local/stack/ports.js';
import { type Running, startServer, startTogether } from '../src/local/stack/server.js';
import { startTemporal, type TemporalServer } from '../src/local/stack/temporal.js';
import { stackTools } from '../src/local/tools.js';
import { childNamed } from './meter.js';

const FOLDER = process.env.QUORATE_TEMPORAL_BIN;
const DEBIAN_POSTGRES = '/usr/lib/postgresql';
/** PostgreSQL refuses to run as root. */
const UNPRIVILEGED = ['unshare', '--user', '--map-user=1000', '--map-group=1000'];
const DATABASES = { temporal: 'temporal', visibility: 'temporal_visibility' };
const SERVICES = ['frontend', 'history', 'matching', 'worker'];
const [USER, NAMESPACE] = ['temporal', 'default'];

export const TEMPORAL_STORE = FOLDER ? 'postgresql' : 'sqlite';

/** The server from `QUORATE_TEMPORAL_BIN`, or without that variable the dev server. */
export const startBenchTemporal: typeof startTemporal = FOLDER ? startOnPostgres : startTemporal;

/** The processes whose cost is Temporal's. */
export function temporalPids(): { temporal: number; postgres?: number } {
  return FOLDER
    ? { temporal: childNamed('temporal-server'), postgres: childNamed('postgres') }
    : { temporal: childNamed('temporal') };
}

async function startOnPostgres(dir: string): Promise<TemporalServer> {
  const isNew = !existsSync(join(dir, 'postgres'));
  await mkdir(dir, { recursive: true, mode: 0o700 });
  if (isNew) await writeFile(join(dir, 'password'), randomBytes(16).toString('hex'));
  const password = await readFile(join(dir, 'password'), 'utf8');
  const port = await portFor(dir, 'postgres');
  return startTogether(async (add) => {
    add(await startPostgres(dir, port, isNew));
    if (isNew) await createSchemas(port, password);
    const address = `${LOOPBACK}:${await portFor(dir, 'frontend')}`;
    await writeFile(join(dir, 'server.yaml'), JSON.stringify(await configOf(dir, address, port, password)));
    const cli = join(await stackTools(), 'temporal');
    const flags = ['--address', address, '--namespace', NAMESPACE, '--disable-config-file', '--disable-config-env'];
    add(
      await startServer({
        name: 'Temporal',
        command: [
          resolve(FOLDER ?? '', 'temporal-server'),
          '--config-file',
          join(dir, 'server.yaml'),
          '--allow-no-auth',
          'start',
        ],
        env: { TEMPORAL_VERSION_CHECK_DISABLED: '1' },
        logPath: join(dir, 'temporal.log'),
        async probe() {
          await execa(cli, ['operator', 'namespace', 'create', ...flags], { reject: false });
          await execa(cli, ['workflow', 'count', ...flags]);
        },
      }),
    );
    return { address, namespace: NAMESPACE, uiUrl: '' };
  });
}

/** With its defaults, so every commit is synced. */
async function startPostgres(dir: string, port: number, isNew: boolean): Promise<Running> {
  const [release] = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES).sort().reverse() : [];
  if (!release) throw new Error("QUORATE_TEMPORAL_BIN needs Debian's PostgreSQL. Run: apt-get install postgresql");
  const program = (name: string): string => join(DEBIAN_POSTGRES, release, 'bin', name);
  const data = `--pgdata=${join(dir, 'postgres')}`;
  const [unshare = '', ...mapping] = UNPRIVILEGED;
  const login = [`--username=${USER}`, `--pwfile=${join(dir, 'password')}`, '--auth=scram-sha-256'];
  if (isNew) await execa(unshare, [...mapping, program('initdb'), data, '--encoding=UTF8', '--no-locale', ...login]);
  return startServer({
    name: 'PostgreSQL',
    command: [
      ...UNPRIVILEGED,
      program('postgres'),
      '-D',
      join(dir, 'postgres'),
      '-h',
      LOOPBACK,
      '-p',
      String(port),
      '-k',
      '',
    ],
    logPath: join(dir, 'postgres.log'),
    probe: () => execa(program('pg_isready'), ['-h', LOOPBACK, '-p', String(port)]),
  });
}

async function createSchemas(port: number, password: string): Promise<void> {
  for (const [schema, database] of Object.entries(DATABASES)) {
    const target = [
      '--plugin=postgres12',
      `--endpoint=${LOOPBACK}`,
      `--port=${port}`,
      `--user=${USER}`,
      `--database=${database}`,
    ];
    const tool = (...args: string[]): Promise<unknown> =>
      execa(resolve(FOLDER ?? '', 'temporal-sql-tool'), [...target, ...args], { env: { SQL_PASSWORD: password } });
    await tool('create-database');
    await tool('setup-schema', '--version=0.0');
    await tool('update-schema', `--schema-name=postgresql/v12/${schema}`);
  }
}

/** No limit is raised. The shards and connections are those of Temporal's own container image. */
async function configOf(dir: string, address: string, port: number, password: string): Promise<object> {
  const store = (databaseName: string, maxConns: number): object => ({
    sql: {
      ...{ pluginName: 'postgres12', databaseName, connectAddr: `${LOOPBACK}:${port}`, connectProtocol: 'tcp' },
      ...{ user: USER, password, maxConns, maxIdleConns: maxConns, maxConnLifetime: '1h' },
    },
  });
  const services: Record<string, object> = {};
  for (const name of SERVICES) {
    const [grpcPort, membershipPort] = [await portFor(dir, name), await portFor(dir, `${name}-membership`)];
    services[name] = { rpc: { grpcPort, membershipPort, bindOnLocalHost: true } };
  }
  const cluster = { enabled: true, initialFailoverVersion: 1, rpcName: 'frontend', rpcAddress: address };
  return {
    log: { stdout: true, level: 'warn' },
    persistence: {
      defaultStore: 'default',
      visibilityStore: 'visibility',
      numHistoryShards: 4,
      datastores: { default: store(DATABASES.temporal, 20), visibility: store(DATABASES.visibility, 10) },
    },
    global: { membership: { maxJoinDuration: '30s', broadcastAddress: LOOPBACK } },
    services,
    clusterMetadata: {
      failoverVersionIncrement: 10,
      masterClusterName: 'active',
      currentClusterName: 'active',
      clusterInformation: { active: cluster },
    },
  };
}
