import { readFile } from 'node:fs/promises';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { constants, inflateSync } from 'node:zlib';
import {
  encodeFrame,
  FIN,
  FrameType,
  frameDecoder,
  headerEncoder,
} from '../../../src/clients/kube/tunnel/spdy-frames.js';
import { stackTools } from '../../../src/local/tools.js';
import type { Address } from './kubelet.js';

/** SPDY/3's preset dictionary, with which kubectl compresses its headers. */
export async function spdyDictionary(): Promise<Buffer> {
  const program = await readFile(join(await stackTools(), 'kubectl'));
  const start = program.indexOf('\0\0\0\x07options\0\0\0\x04head');
  return Buffer.from(program.subarray(start, start + 1423));
}

/**
 * The server's side of port-forward over SPDY, for one pair of streams. No real one runs without a container runtime,
 * so a test has kubectl vouch for this one.
 */
export function serveSpdy(client: Duplex, dictionary: Buffer, ports: Map<number, Address>): void {
  client.write(
    'HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n' +
      'X-Stream-Protocol-Version: portforward.k8s.io\r\n\r\n',
  );
  const [decode, readHeaders, writeHeaders] = [frameDecoder(), headerDecoder(dictionary), headerEncoder()];
  const streams = { error: 0, data: 0 };
  let target: Socket | undefined;
  const send = (frame: Parameters<typeof encodeFrame>[0], sent?: () => void) => client.write(encodeFrame(frame), sent);
  const finish = (failure?: string) => {
    send({ type: FrameType.data, stream: streams.data, flags: FIN });
    send({ type: FrameType.data, stream: streams.error, flags: FIN, payload: Buffer.from(failure ?? '') });
  };
  const forward = (port: number) => {
    const address = ports.get(port);
    if (!address) return finish(`error forwarding port ${port}: connection refused`);
    target = connect({ ...address, noDelay: true }).on('error', () => {});
    target.on('close', () => finish());
    target.on('data', (payload) => {
      target?.pause();
      send({ type: FrameType.data, stream: streams.data, payload }, () => target?.resume());
    });
  };

  client.on('end', () => client.destroy()).on('close', () => target?.destroy());
  client.on('data', (chunk) => {
    for (const { type, stream, flags, payload } of decode(chunk)) {
      if (type === FrameType.synStream) {
        const { streamtype, port } = readHeaders(payload.subarray(6));
        streams[streamtype as 'error' | 'data'] = stream;
        send({ type: FrameType.synReply, stream, payload: writeHeaders({ served: 'yes' }) });
        if (streams.error && streams.data) forward(Number(port));
      }
      if (type === FrameType.data && stream === streams.data) target?.[flags & FIN ? 'end' : 'write'](payload);
    }
  });
}

function headerDecoder(dictionary: Buffer) {
  const pieces: Buffer[] = [];
  let at = 0;
  return (piece: Buffer): Record<string, string> => {
    pieces.push(piece);
    const blocks = inflateSync(Buffer.concat(pieces), { dictionary, finishFlush: constants.Z_SYNC_FLUSH });
    const take = (length: number) => {
      at += length;
      return blocks.subarray(at - length, at);
    };
    const text = () => take(take(4).readUInt32BE()).toString();
    return Object.fromEntries(Array.from({ length: take(4).readUInt32BE() }, () => [text(), text()]));
  };
}
