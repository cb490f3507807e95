import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** The only name that the proxy knows, and that nobody else does. It stands for 127.0.0.1. */
export const HIDDEN_HOST = 'api.invalid';

/** A forward proxy on loopback that speaks HTTP CONNECT and SOCKS5, and leads to one port. */
export async function startProxy(port: number, credentials: string) {
  const sockets = new Set<Socket>();
  const track = (socket: Socket) => {
    sockets.add(socket);
    return socket.on('error', () => {});
  };
  const server = createServer({ noDelay: true }, async (client) => {
    proxy.accepted++;
    track(client);
    if (proxy.silent) return;
    const greeting = await next(client);
    const granted = greeting[0] === 5 ? await socks(client, port, credentials) : http(greeting, port, credentials);
    const refusal = greeting[0] === 5 ? Buffer.of(1, 1) : 'HTTP/1.1 407 Proxy Authentication Required\r\n\r\n';
    if (!granted) return void client.end(refusal);
    client.write(granted);
    const target = track(connect({ host: '127.0.0.1', port, noDelay: true }));
    client.on('close', () => target.destroy());
    client.pipe(target).pipe(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const proxy = {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    accepted: 0,
    silent: false,
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return proxy;
}

function next(client: Socket): Promise<Buffer> {
  return new Promise((resolve) => client.once('data', resolve));
}

function http(request: Buffer, port: number, credentials: string) {
  const wanted = [`CONNECT ${HIDDEN_HOST}:${port} `, `Basic ${btoa(credentials)}\r\n`];
  return wanted.every((part) => request.includes(part)) && 'HTTP/1.1 200 OK\r\n\r\n';
}

async function socks(client: Socket, port: number, credentials: string) {
  const counted = (text = '') => [text.length, ...Buffer.from(text)];
  const [user, password] = credentials.split(':');
  client.write(Buffer.of(5, 2));
  if (!(await next(client)).equals(Buffer.of(1, ...counted(user), ...counted(password)))) return false;
  client.write(Buffer.of(1, 0));
  const wanted = Buffer.of(5, 1, 0, 3, ...counted(HIDDEN_HOST), port >> 8, port & 255);
  return (await next(client)).equals(wanted) && Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0);
}
