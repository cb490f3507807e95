import { type ClientHttp2Session, connect } from 'node:http2';
import type { Duplex } from 'node:stream';

/** What may be on its way. HTTP/2's default of 64 KiB would make a distant cluster's snapshot take an hour. */
export const WINDOW_BYTES = 4 * 2 ** 20;

export interface Link {
  session: ClientHttp2Session;
  /** A session that is destroyed waits for its last bytes to be taken, and a dead tunnel takes none. */
  socket: Duplex;
}

/** Any session may come to carry a snapshot, and a stream's window that is changed beside a request breaks it. */
export function linkOver(socket: Duplex, authority: string): Link {
  const settings = { initialWindowSize: WINDOW_BYTES };
  const session = connect(`https://${authority}`, { createConnection: () => socket, settings });
  return { socket, session: session.on('error', () => {}).on('close', () => socket.destroy()) };
}
