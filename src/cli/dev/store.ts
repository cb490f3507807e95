import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { open, readFile, rm, writeFile } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { causeOf } from '../../api/cause.js';
import { Secrets } from '../../api/core.js';
import { KEY_FILE } from '../../backup/repository.js';
import { ignoring, type Kube } from '../../clients/kube/kube.js';
import { secretData } from '../../clients/kube/secret-data.js';
import { LOOPBACK, portFor } from '../../local/stack/ports.js';
import type { Running } from '../../local/stack/server.js';
import { startStore, storeLogin } from '../../local/stack/store.js';
import { STORE_FOLDER, STORE_SOCKET } from '../../local/store-relay.js';
import { printWarning } from '../output.js';

/** As examples/backup-policy.yaml names them. */
const SECRETS = { store: 'backup-store', key: 'backup-key' };

/** Listens from the start, and fetches and starts the store at the first connection. So a `dev` without backups needs none. */
export async function serveStore(devDir: string, management: Kube): Promise<Running> {
  const dir = join(devDir, STORE_FOLDER);
  const login = await storeLogin(dir);
  const port = await portFor(dir, 'endpoint');
  let store: ReturnType<typeof startStore> | undefined;
  let stopping = false;
  function started(): ReturnType<typeof startStore> {
    if (store) return store;
    console.log('Starting the store for backups. The first start downloads SeaweedFS.');
    store = startStore(dir);
    const end = store.then(({ ended }) => ended).catch((error: unknown) => error);
    void end.then((error) => {
      store = undefined;
      if (!stopping) printWarning(`The store has ended, and starts again when it is needed: ${causeOf(error)}`);
    });
    return store;
  }

  const clients = new Set<Socket>();
  const accept = (client: Socket): void => {
    clients.add(client.on('error', () => {}).on('close', () => clients.delete(client)));
    started().then(
      (running) =>
        client.destroyed ||
        pipeline(client, connect({ host: LOOPBACK, port: running.port, noDelay: true }), client, () => {}),
      () => client.destroy(),
    );
  };
  const [server, relay] = [createServer(accept), createServer(accept)];
  await once(server.listen(port, LOOPBACK), 'listening');
  // A socket's path has at most 107 bytes, and the folder's may be longer.
  const folder = await open(dir);
  await rm(join(dir, STORE_SOCKET), { force: true });
  await once(relay.listen(`/proc/self/fd/${folder.fd}/${STORE_SOCKET}`), 'listening');
  const stop = async (): Promise<void> => {
    stopping = true;
    server.close();
    relay.close();
    await folder.close();
    for (const client of clients) client.destroy();
    await (await store?.catch(() => undefined))?.stop();
  };
  try {
    await putSecret(management, SECRETS.store, { ...login, endpoint: `http://${LOOPBACK}:${port}` });
    await putSecret(management, SECRETS.key, { [KEY_FILE]: await keyFile(join(devDir, 'backup-key.txt')) });
  } catch (error) {
    await stop();
    throw error;
  }
  return { ended: new Promise(() => {}), stop };
}

async function keyFile(path: string): Promise<string> {
  if (!existsSync(path)) {
    const identity = await generateIdentity();
    await writeFile(path, `# public key: ${await identityToRecipient(identity)}\n${identity}\n`, { mode: 0o600 });
  }
  return readFile(path, 'utf8');
}

/** One that the user has put in its place stays. The store's port may differ from one start to the next. */
async function putSecret(management: Kube, name: string, texts: Record<string, string>): Promise<void> {
  const metadata = { namespace: 'default', name };
  const data = secretData(texts);
  const secret = { apiVersion: Secrets.apiVersion, kind: Secrets.kind, metadata, data };
  if (await management.create(Secrets, secret).catch(ignoring('AlreadyExists'))) return;
  const found = await management.get(Secrets, metadata);
  const isOurs = data.secretAccessKey !== undefined && found?.data?.secretAccessKey === data.secretAccessKey;
  if (isOurs) await management.patch(Secrets, found.metadata, { data });
}
