import { once } from 'node:events';
import { connect, createSecureServer, type Http2Session, type IncomingHttpHeaders } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { createAuthority, issueCertificate } from '../../../src/pki/authority.js';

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

  server.on('session', (session) => {
    const behind = connect(`http://${temporalAddress}`).on('error', ignore);
    sessions.add(session.on('close', () => behind.destroy()));
    session.on('stream', (stream, { authorization, ...headers }) => {
      stream.on('error', ignore);
      if (authorization !== `Bearer ${apiKey}`) {
        const refusal = { 'grpc-status': UNAUTHENTICATED, 'grpc-message': 'unknown key' };
        return stream.respond({ ':status': 200, 'content-type': 'application/grpc', ...refusal }, { endStream: true });
      }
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
