import { once } from 'node:events';
import { connect, createSecureServer, type ServerHttp2Session } from 'node:http2';
import type { SecureContextOptions } from 'node:tls';
import type { Address } from './kubelet.js';

/**
 * Plays the client port of an etcd that runs with `--listen-client-http-urls`, for a release that lacks the flag. It
 * passes gRPC on to `target`, and refuses all else with the status that grpc-go gives. It resolves with what stops it.
 */
export async function serveGrpcOnly(address: Address, target: string, tls: SecureContextOptions): Promise<() => void> {
  const sessions = new Set<ServerHttp2Session>();
  const server = createSecureServer({ ...tls, requestCert: true, noDelay: true }).on('session', (session) => {
    const etcd = connect(target, tls);
    const drop = () => {
      sessions.delete(session);
      session.destroy();
      etcd.destroy();
    };
    sessions.add(session);
    for (const side of [session, etcd]) side.on('error', drop).on('close', drop);
    session.on('stream', (asked, headers) => {
      asked.on('error', () => {});
      if (!headers['content-type']?.startsWith('application/grpc'))
        return asked.respond({ ':status': 415 }, { endStream: true });
      if (etcd.closed || etcd.destroyed) return drop();
      const passed = etcd.request(headers).on('error', () => asked.destroy());
      asked.on('close', () => passed.close()).pipe(passed);
      passed.on('response', (answered) => {
        if (asked.destroyed) return;
        // An error comes as headers alone.
        if (answered['grpc-status']) return asked.respond(answered, { endStream: true });
        let trailers = {};
        passed.on('trailers', (sent) => {
          trailers = sent;
        });
        asked.respond(answered, { waitForTrailers: true });
        passed.pipe(asked.on('wantTrailers', () => asked.sendTrailers(trailers)));
      });
    });
  });
  await once(server.listen(address), 'listening');
  return () => {
    server.close();
    for (const session of sessions) session.destroy();
  };
}
