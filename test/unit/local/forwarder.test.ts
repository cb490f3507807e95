import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { Forwarder } from '../../../src/local/hub/forwarder.js';

const [A, B, NOBODY] = ['127.0.0.2', '127.0.0.3', '127.0.0.4'];

async function listen(server: Server, port: number, host: string) {
  await once(server.listen(port, host), 'listening');
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

test('connections go to the one address, and end when it changes or nothing listens there', async () => {
  const greeter = (address: string) => createServer((socket) => socket.on('error', () => {}).write(address));
  const port = await listen(greeter(A), 0, A);
  await listen(greeter(B), port, B);
  const forwarder = new Forwarder(port);
  const endpoint = await listen(
    createServer((client) => forwarder.accept(client)),
    0,
    '127.0.0.1',
  );
  const dial = () => connect(endpoint, '127.0.0.1').setEncoding('utf8');

  for (const [address, next] of [
    [A, B],
    [B, NOBODY],
  ]) {
    forwarder.update(address);
    const client = dial();
    expect(await once(client, 'data')).toEqual([address]);
    forwarder.update(next);
    await once(client, 'close');
  }
  expect(await dial().toArray()).toEqual([]);
});
