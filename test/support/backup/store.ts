import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import { pipeline } from 'node:stream';
import { Bucket } from '../../../src/clients/s3/bucket.js';
import { STORE_BUCKET, startStore, storeLogin } from '../../../src/local/stack/store.js';
import { scratchDir } from '../stack.js';

export type TestStore = Awaited<ReturnType<typeof startTestStore>>;

/** Returns true where it has taken the request. `pass` sends it on later. */
export type Fault = (asked: IncomingMessage, answer: ServerResponse, pass: () => void) => unknown;

export const isPart = ({ method, url }: IncomingMessage) => method === 'PUT' && url.includes('partNumber=');

/** As MinIO answers when its disk is full. */
export function refuseAsFull(asked: IncomingMessage, answer: ServerResponse) {
  const error = `<Error><Code>XMinioStorageFull</Code><Message>${asked.headers.authorization}</Message></Error>`;
  asked.resume().on('end', () => answer.writeHead(507).end(error));
  return true;
}

/** A real S3 server. `access` leads there through a relay that can have a `fault`, and `direct` does not. */
export async function startTestStore() {
  const dir = scratchDir();
  const server = await startStore(dir);
  const relay = createServer((asked, answer) => {
    const pass = () => {
      const { method, url: path, headers } = asked;
      const onward = request({ host: '127.0.0.1', port: server.port, method, path, headers }, (reply) =>
        answer.destroyed
          ? reply.destroy()
          : pipeline(reply, answer.writeHead(reply.statusCode, reply.headers), () => {}),
      );
      pipeline(
        asked,
        onward.on('error', () => answer.destroy()),
        () => {},
      );
    };
    if (store.fault?.(asked, answer, pass) !== true) pass();
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const { port } = relay.address() as { port: number };
  const login = await storeLogin(dir);
  const at = (to: number) => ({
    ...login,
    endpoint: new URL(`http://127.0.0.1:${to}`),
    bucket: STORE_BUCKET,
    region: 'us-east-1',
  });
  const store = {
    fault: undefined as Fault | undefined,
    access: at(port),
    secret: { ...login, endpoint: `http://127.0.0.1:${port}` },
    direct: new Bucket(at(server.port)),
    async keys(prefix: string) {
      const keys: string[] = [];
      for await (const { Key } of store.direct.list(prefix)) keys.push(Key);
      return keys;
    },
    async rewrite(key: string, change: (bytes: Buffer) => Buffer) {
      await store.direct.put(key, change(await store.direct.get(key, 2 ** 30)));
    },
    /** Nothing listens meanwhile. */
    async absent(meanwhile: () => Promise<unknown>) {
      relay.close().closeAllConnections();
      try {
        await meanwhile();
      } finally {
        await once(relay.listen(port, '127.0.0.1'), 'listening');
      }
    },
    async stop() {
      store.direct.close();
      relay.close().closeAllConnections();
      await server.stop();
      await rm(dir, { recursive: true, force: true });
    },
  };
  return store;
}
