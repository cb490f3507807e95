import { once } from 'node:events';
import { createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from 'node:http2';
import { createServer } from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { onTestFinished } from 'vitest';
import { KubeClient } from '../../src/clients/kube/client.js';
import { createAuthority, issueCertificate } from '../../src/clients/pki/authority.js';
import { HIDDEN_HOST } from './workload/proxy.js';

const request = { lifeMs: 86_400_000, algorithm: 'ECDSA-P256' } as const;
export const ca = await createAuthority({ commonName: 'scripted', algorithm: request.algorithm });
const hosts = ['127.0.0.1', HIDDEN_HOST];
const serving = await issueCertificate(ca, { ...request, commonName: 'api', usages: ['server'], hosts });

export const certificateFor = (commonName: string) =>
  issueCertificate(ca, { ...request, commonName, usages: ['client'] });

export type Script = (request: Http2ServerRequest, response: Http2ServerResponse, count: number) => unknown;

/** A server on loopback, for one test, that answers as no healthy API server would. What a script returns is sent as JSON. */
export async function scriptedApi(script: Script, protocol: 'h2' | 'http/1.1' = 'h2') {
  const options = { ...serving, ca: ca.cert, requestCert: true, rejectUnauthorized: false, allowHTTP1: true };
  const server = protocol === 'h2' ? createSecureServer(options) : createServer(options);
  const requests: Http2ServerRequest[] = [];
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket));
  server.on('request', async (request, response) => {
    const body = await script(request, response, requests.push(request));
    if (body) response.end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const cluster = { server: `https://127.0.0.1:${port}`, 'certificate-authority-data': btoa(ca.cert) };
  const kube = new KubeClient({ cluster, user: {} });
  onTestFinished(() => {
    kube.close();
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { server, port, cluster, kube, requests };
}
