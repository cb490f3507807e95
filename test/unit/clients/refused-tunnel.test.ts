// containerd accepts the upgrade before it dials the port. Here all that follows comes in one read with the acceptance.
import { createHash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { portForward, portForwardTls } from '../../../src/clients/kube/port-forward.js';
import { encodeFrame, FIN, FrameType } from '../../../src/clients/kube/tunnel/spdy-frames.js';
import { scriptedApi } from '../../support/scripted-api.js';

const pod = { namespace: 'kube-system', name: 'etcd-a' };
const REFUSAL = 'dial tcp4 127.0.0.1:2379: connect: connection refused';
const accepted = (...headers: string[]) =>
  Buffer.from(['HTTP/1.1 101 Switching Protocols', 'Connection: Upgrade', ...headers, '', ''].join('\r\n'));

const ANSWERS = {
  websocket({ headers }: IncomingMessage, failure: string) {
    const key = createHash('sha1').update(`${headers['sec-websocket-key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`);
    const message = (channel: number, data: Buffer) => [Buffer.of(0x82, data.length + 1, channel), data];
    const port = Buffer.of(2379 & 255, 2379 >> 8);
    return [
      accepted(
        'Upgrade: websocket',
        `Sec-WebSocket-Accept: ${key.digest('base64')}`,
        'Sec-WebSocket-Protocol: v4.channel.k8s.io',
      ),
      ...[message(0, port), message(1, port), message(1, Buffer.from(failure))].flat(),
      Buffer.of(0x88, 0),
    ];
  },
  'SPDY/3.1': (_: IncomingMessage, failure: string) => [
    accepted('Upgrade: SPDY/3.1'),
    ...[1, 3].map((stream) => encodeFrame({ type: FrameType.synReply, stream })),
    encodeFrame({ type: FrameType.data, stream: 3, flags: FIN }),
    encodeFrame({ type: FrameType.data, stream: 1, flags: FIN, payload: Buffer.from(failure) }),
  ],
};

describe.each(Object.entries(ANSWERS))('over %s', (protocol, answer) => {
  async function ending(failure: string) {
    const { server, kube } = await scriptedApi(() => {}, 'http/1.1');
    server.on('upgrade', (request: IncomingMessage, socket: Duplex) => {
      const spoken = request.headers.upgrade === protocol;
      socket
        .on('error', () => {})
        .end(spoken ? Buffer.concat(answer(request, failure)) : 'HTTP/1.1 400 Bad Request\r\n\r\n');
    });
    return kube.transport;
  }

  test('a port that refuses gives no tunnel, and its words are the error', async () => {
    const transport = await ending(REFUSAL);
    await expect(portForward(transport, pod, 2379)).rejects.toThrow(REFUSAL);
    await expect(portForwardTls(transport, pod, 2379, {})).rejects.toThrow(REFUSAL);
  });

  test('a port that closes at once is not waited for', async () => {
    await expect(portForwardTls(await ending(''), pod, 2379, {})).rejects.toThrow(/closed|disconnected/);
  });
});
