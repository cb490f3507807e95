import { once } from 'node:events';
import { connect, createSecureServer, type Http2Session, type IncomingHttpHeaders } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { createAuthority, issueCertificate } from '../../../src/clients/pki/authority.js';

const algorithm = 'ECDSA-P256';
const SERVER_NAME = 'temporal.test';
const UNAUTHENTICATED = 16;

/** Stands in front of a Temporal on loopback as a production one's front does: TLS, a client certificate and an API key. */
export async function startGateway(temporalAddress: string, apiKey: string) {
  const ca = await createAuthority({ commonName: 'gateway', algorithm });
  const request = { commonName: SERVER_NAME, lifeMs: 86_400_000, algorithm } as const;
  const identity = await issueCertificate(ca, { ...request, hosts: [SERVER_NAME], usages: ['server'] });
  const client = await issueCertificate(ca, { ...request, usages: ['client'] });
  const server = createSecureServer({ ...identity, ca: ca.cert, requestCert: true });
  const sessions = new Set<Http2Session>();
  const ignore = () => {};
  /** By method, the gRPC status that it fails with, or `hang`. */
  const faults = new Map<string, number | 'hang'>();
  const calls: string[] = [];

  server.on('session', (session) => {
    const behind = connect(`http://${temporalAddress}`).on('error', ignore);
    sessions.add(session.on('close', () => behind.destroy()));
    session.on('stream', (stream, { authorization, ...headers }) => {
      stream.on('error', ignore);
      const fail = (status: number, message: string) => {
        stream.resume();
        const refusal = { 'grpc-status': status, 'grpc-message': message };
        stream.respond({ ':status': 200, 'content-type': 'application/grpc', ...refusal }, { endStream: true });
      };
      if (authorization !== `Bearer ${apiKey}`) return fail(UNAUTHENTICATED, 'unknown key');
      const method = headers[':path']?.split('/').at(-1) ?? '';
      calls.push(method);
      const fault = faults.get(method);
      if (fault) return fault === 'hang' ? undefined : fail(fault, `${method} is out of order`);
      const call = behind.request({ ...headers, ':scheme': 'http' }).on('error', () => stream.destroy());
      let trailers: IncomingHttpHeaders = {};
      call.on('trailers', (received) => {
        trailers = received;
      });
      call.on('response', (response) => {
        if (stream.destroyed) return;
        if ('grpc-status' in response) return stream.respond(response, { endStream: true });
        stream.respond(response, { waitForTrailers: true });
        call.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
      });
      stream.on('close', () => call.destroy()).pipe(call);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;

  return {
    faults,
    /** How often a method has been called. */
    count: (method: string) => calls.filter((one) => one === method).length,
    env: {
      TEMPORAL_ADDRESS: `127.0.0.1:${port}`,
      TEMPORAL_API_KEY: apiKey,
      TEMPORAL_TLS_SERVER_NAME: SERVER_NAME,
      TEMPORAL_TLS_SERVER_CA_CERT_DATA: ca.cert,
      TEMPORAL_TLS_CLIENT_CERT_DATA: client.cert,
      TEMPORAL_TLS_CLIENT_KEY_DATA: client.key,
    },
    close() {
      server.close();
      for (const session of sessions) session.destroy();
    },
    reopen: () => once(server.listen(port, '127.0.0.1'), 'listening'),
  };
}
