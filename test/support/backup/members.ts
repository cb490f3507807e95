import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { Channel } from '../../../src/clients/etcd/channel.js';
import { GrpcEtcdClient } from '../../../src/clients/etcd/grpc-client.js';
import { linkOver } from '../../../src/clients/etcd/link.js';
import { EtcdStream } from '../../../src/clients/etcd/stream.js';
import type { EtcdMember } from '../workload/etcd.js';

/** Quorate's clients for a member of `EtcdMembers` in that folder, with no tunnel. */
export function clientsOf(dir: string, { name, address }: EtcdMember) {
  const dial = async () => {
    const [pem, ca] = await Promise.all([`${name}.pem`, 'etcd-ca.crt'].map((file) => readFile(join(dir, file))));
    const socket = connect({ ...address, cert: pem, key: pem, ca, ALPNProtocols: ['h2'] });
    await once(socket, 'secureConnect');
    return socket;
  };
  const channel = new Channel(name, dial);
  return {
    etcd: new GrpcEtcdClient(async () => channel),
    stream: async () => new EtcdStream(linkOver(await dial(), name), name),
    close: () => channel.close(),
  };
}
