// Fetches the text of a member's /metrics.
import { type IncomingHttpHeaders, type IncomingMessage, request } from 'node:http';
import type { Duplex } from 'node:stream';
import { gunzipSync } from 'node:zlib';
import { Meter, mebibytes, TooLarge } from '../kube/limits.js';
import type { Channel } from './channel.js';
import { DEADLINE_MS, withDeadline } from './deadline.js';

const PATH = '/metrics';
/** They take a few hundred kilobytes. */
const maxBytes = 8 * 2 ** 20;
const COMPRESSED = { 'accept-encoding': 'gzip' };
const QUESTION = { deadlineMs: DEADLINE_MS.question, repeatable: true };

/** On the connection that carries gRPC. */
export async function metricsOnChannel(channel: Channel): Promise<string> {
  const { headers, body } = await channel.exchange({
    headers: { ':path': PATH, ...COMPRESSED },
    maxBytes,
    ...QUESTION,
  });
  return textOf(Number(headers[':status']), headers, body);
}

/**
 * From the first of these ports that serves them, all within one deadline. Each connection is closed after its answer:
 * a healthy cluster's metrics are read too seldom to hold a second tunnel to every member.
 */
export function metricsOnPorts(member: string, dials: (() => Promise<Duplex>)[]): Promise<string> {
  return withDeadline(member, QUESTION, async (deadline) => {
    let failure: unknown = new Error(`${member} has no metrics port`);
    for (const dial of dials) {
      deadline.throwIfAborted();
      const connection = dial();
      try {
        return await new Promise<string>((resolve, reject) => {
          deadline.addEventListener('abort', () => reject(deadline.reason));
          connection.then(get).then(resolve, reject);
        });
      } catch (error) {
        failure = error;
      } finally {
        // A slow dial goes on under its own deadline.
        connection.then((socket) => socket.destroy()).catch(() => {});
      }
    }
    throw failure;
  });
}

async function get(socket: Duplex): Promise<string> {
  // If etcd closed first, the kubelet's report of that could overtake the end of the answer.
  const headers = { ...COMPRESSED, connection: 'keep-alive' };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ path: PATH, headers, createConnection: () => socket }, resolve)
      .on('error', reject)
      .end();
  });
  return textOf(response.statusCode, response.headers, await new Meter(`etcd's ${PATH}`, maxBytes).read(response));
}

function textOf(status: number | undefined, headers: IncomingHttpHeaders, body: Buffer): string {
  if (status !== 200) throw new Error(`etcd's ${PATH} answered HTTP ${status}`);
  if (headers['content-encoding'] !== 'gzip') return body.toString();
  try {
    return gunzipSync(body, { maxOutputLength: maxBytes }).toString('latin1');
  } catch (error) {
    throw error instanceof RangeError ? new TooLarge(`etcd's ${PATH} is larger than ${mebibytes(maxBytes)}`) : error;
  }
}
