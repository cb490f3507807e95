import { createServer } from 'node:https';
import { connect } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { type WebSocket, WebSocketServer } from 'ws';
import type { Api } from './api.js';

export const KUBELET_PORT = 10_250;

const API_SERVER = 'kube-apiserver-kubelet-client';
const Channel = { data: 0, error: 1 };

/**
 * Serves the WebSocket form of port-forward, to the API server alone. Every pod that really runs has the machine's
 * network, so the pod's name does not matter. kubeadm's API servers do not verify a kubelet's certificate.
 */
export function servePortForward(tls: Api['tls'], isStarted: () => boolean): { dropTunnels(): void } {
  const sockets = new WebSocketServer({ noServer: true, handleProtocols: () => 'v4.channel.k8s.io' });
  const server = createServer({ ...tls, requestCert: true }, (_, response) =>
    response.writeHead(501).end('The stand-in kubelet serves only port-forward over WebSocket.'),
  );
  server.listen(KUBELET_PORT).on('upgrade', (request, socket: TLSSocket, head) => {
    const [path = '', query] = request.url?.split('?') ?? [];
    const port = Number(new URLSearchParams(query).get('port'));
    const refuse = (status: string): void =>
      void socket.on('error', () => {}).end(`HTTP/1.1 ${status}\r\nContent-Length: 0\r\n\r\n`);
    if (!isStarted()) socket.destroy();
    else if (socket.getPeerCertificate().subject?.CN !== API_SERVER) refuse('403 Forbidden');
    else if (!path.startsWith('/portForward/') || !Number.isInteger(port) || port < 1 || port > 65_535)
      refuse('400 Bad Request');
    else {
      // containerd accepts before it dials, and a refusal often arrives in one read with the acceptance.
      socket.cork();
      sockets.handleUpgrade(request, socket, head, (tunnel) => forward(tunnel, port, () => socket.uncork()));
    }
  });
  return {
    dropTunnels() {
      for (const tunnel of sockets.clients) tunnel.terminate();
    },
  };
}

/** A message's first byte is its channel, and each channel opens with the port. */
function forward(tunnel: WebSocket, port: number, flush: () => void): void {
  const send = (channel: number, data: Buffer, sent?: () => void): void =>
    tunnel.send(Buffer.concat([Buffer.of(channel), data]), sent);
  for (const channel of Object.values(Channel)) send(channel, Buffer.of(port & 255, port >> 8));

  const target = connect({ port, host: '127.0.0.1', noDelay: true });
  target.on('data', (data) => {
    target.pause();
    send(Channel.data, data, () => target.resume());
  });
  target.on('error', ({ message }) => send(Channel.error, Buffer.from(`error forwarding port ${port}: ${message}`)));
  target.on('connect', flush).on('close', () => {
    tunnel.close();
    flush();
  });
  tunnel.on('message', (message: Buffer) => message[0] === Channel.data && target.write(message.subarray(1)));
  tunnel.on('error', () => target.destroy()).on('close', () => target.destroy());
}
