import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { AwsClient } from 'aws4fetch';
import { storeTools } from '../tools.js';
import { LOOPBACK, portFor } from './ports.js';
import { flags, type Running, startServer } from './server.js';

export const STORE_BUCKET = 'backups';

export interface StoreLogin {
  accessKeyId: string;
  secretAccessKey: string;
}

/** The same for as long as the folder lasts. */
export async function storeLogin(dir: string): Promise<StoreLogin> {
  const path = join(dir, 'login.json');
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const made = { accessKeyId: 'quorate-dev', secretAccessKey: randomBytes(20).toString('hex') };
  if (!existsSync(path)) await writeFile(path, JSON.stringify(made), { mode: 0o600 });
  return JSON.parse(await readFile(path, 'utf8'));
}

/** SeaweedFS as an S3 server with one bucket, on loopback, with its data in `dir`. */
export async function startStore(dir: string): Promise<Running & { port: number }> {
  const login = await storeLogin(dir);
  const credentials = [{ accessKey: login.accessKeyId, secretKey: login.secretAccessKey }];
  const identities = [{ name: 'quorate', credentials, actions: ['Admin', 'Read', 'Write', 'List'] }];
  await writeFile(join(dir, 's3.json'), JSON.stringify({ identities }), { mode: 0o600 });
  await mkdir(join(dir, 'data'), { recursive: true });
  const ports: Record<string, number> = {};
  for (const service of ['master', 'volume', 'filer', 's3'])
    for (const name of [`${service}.port`, `${service}.port.grpc`]) ports[name] = await portFor(dir, name);
  const port = ports['s3.port'] as number;
  const settings = flags({
    ...ports,
    dir: join(dir, 'data'),
    ip: LOOPBACK,
    s3: true,
    's3.config': join(dir, 's3.json'),
    's3.port.iceberg': 0,
    's3.iam': false,
    // Or any web page that the user opens could read and delete what is stored.
    disableHttp: true,
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 1_024,
    'volume.max': 100,
    'volume.minFreeSpace': '64MiB',
    'volume.preStopSeconds': 0,
  });
  const s3 = new AwsClient({ ...login, service: 's3', retries: 0 });
  const send = async (method: string, path: string, body?: string): Promise<void> => {
    const url = `http://${LOOPBACK}:${port}/${STORE_BUCKET}${path}`;
    const answer = await s3.fetch(url, { method, body, signal: AbortSignal.timeout(10_000) });
    await answer.arrayBuffer();
    // 409: the bucket is there.
    if (!answer.ok && answer.status !== 409) throw new Error(`HTTP ${answer.status}`);
  };
  const server = await startServer({
    name: 'SeaweedFS',
    command: [join(await storeTools(), 'weed'), '-logtostderr', 'server', ...settings],
    // It looks for its settings in the home folder, and for further logins in AWS's variables.
    env: { HOME: dir, AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined },
    logPath: join(dir, 'store.log'),
    async probe() {
      await send('PUT', '');
      // It answers before it has a volume to write to.
      await send('PUT', '/ready', 'x'.repeat(2_048));
      await send('DELETE', '/ready');
    },
  });
  return { ...server, port };
}
