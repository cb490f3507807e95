import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { execa } from 'execa';
import { EtcdError } from '../../../src/clients/etcd/client.js';
import { issueCertificate, type KeyPair } from '../../../src/clients/pki/authority.js';
import { portFor } from '../../../src/local/stack/ports.js';
import { serveGrpcOnly } from './grpc-only.js';
import type { Address } from './kubelet.js';
import { Server, until } from './server.js';

export interface EtcdMember {
  id: string;
  name: string;
  address: Address;
  /** Where the JSON gateway is. */
  httpAddress: Address;
  /** Where each of its ports on a real host listens here. */
  ports: Map<number, Address>;
  process: Server;
}

/** RKE2 is five times as patient as etcd's defaults. */
const RKE2_TIMING = ['--heartbeat-interval=500', '--election-timeout=5000'];

/** vitest.config.ts names another release's program for each folder in QUORATE_ETCD_BIN. */
export function etcdProgram(bin: string): string {
  return process.env.QUORATE_ETCD_UNDER_TEST ?? join(bin, 'etcd');
}

/** Real etcd members with TLS. They are managed with etcdctl, so what this reports owes nothing to Quorate's client. */
export class EtcdMembers {
  private readonly started: EtcdMember[] = [];
  private readonly peerPorts = new Map<string, number>();
  private readonly proxyStops: (() => void)[] = [];

  constructor(
    private readonly bin: string,
    private readonly dir: string,
    private readonly ca: KeyPair,
    private readonly flags: string[] = [],
  ) {}

  /** Joins as kubeadm does, as a learner, unless it is the first. It waits for as long as etcd refuses. */
  async add(name: string, host: string, { rke2 = false } = {}): Promise<EtcdMember> {
    const identity = await issueCertificate(this.ca, {
      commonName: name,
      usages: ['client', 'server'],
      hosts: [host, '127.0.0.1', 'localhost'],
      lifeMs: 86_400_000,
      algorithm: 'ECDSA-P256',
    });
    await writeFile(join(this.dir, 'etcd-ca.crt'), this.ca.cert);
    await writeFile(join(this.dir, `${name}.pem`), `${identity.cert}\n${identity.key}`);

    const address = { host, port: await portFor(this.dir, `${name}-client`, host) };
    const { flags, httpAddress, ports } = rke2
      ? await this.asRke2(name, address, identity)
      : { flags: [], httpAddress: address, ports: new Map([[2379, address]]) };
    const peerUrl = await this.peerUrl(name, host);
    const first = this.started.length === 0;
    const initialCluster = first ? `${name}=${peerUrl}` : await this.announce(name, peerUrl);
    const tls = (prefix: string) => [
      `--${prefix}cert-file=${join(this.dir, `${name}.pem`)}`,
      `--${prefix}key-file=${join(this.dir, `${name}.pem`)}`,
      `--${prefix}trusted-ca-file=${join(this.dir, 'etcd-ca.crt')}`,
      `--${prefix}client-cert-auth`,
    ];
    const args = [
      `--name=${name}`,
      `--data-dir=${join(this.dir, `${name}.etcd`)}`,
      `--listen-client-urls=${urlOf(address)}`,
      `--advertise-client-urls=${urlOf(address)}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=${initialCluster}`,
      `--initial-cluster-state=${first ? 'new' : 'existing'}`,
      ...tls(''),
      ...tls('peer-'),
      ...flags,
      ...this.flags,
    ];
    const process = new Server({
      name: `etcd on ${name}`,
      command: [etcdProgram(this.bin), ...args],
      logPath: join(this.dir, `${name}.log`),
      probe: () => this.http({ name, httpAddress }, '/version'),
    });
    const member = { id: '', name, address, httpAddress, ports, process };
    this.started.push(member);
    await member.process.start();
    member.id = await until(async () => {
      const listed = (await this.list()).find((found) => found.name === name);
      if (!listed) throw new Error(`${name} is not listed yet`);
      return listed.id;
    });
    return member;
  }

  async peerUrl(name: string, host: string): Promise<string> {
    const port = this.peerPorts.get(name) ?? (await portFor(this.dir, `${name}-peer`, host));
    this.peerPorts.set(name, port);
    return urlOf({ host, port });
  }

  async promote({ id }: EtcdMember): Promise<void> {
    await until(async () => {
      if ((await this.list()).find((member) => member.id === id)?.isLearner)
        await this.ctl(['member', 'promote', BigInt(id).toString(16)]);
    });
  }

  async list(): Promise<{ id: string; name: string; isLearner: boolean }[]> {
    return (await this.ctl(['member', 'list'])).split('\n').map((line) => {
      const [id, , name = '', , , isLearner] = line.split(', ');
      return { id: BigInt(`0x${id}`).toString(), name, isLearner: isLearner === 'true' };
    });
  }

  leader(): Promise<EtcdMember> {
    return until(async () => {
      const id = /"leader":(\d+)/.exec(await this.ctl(['endpoint', 'status', '--write-out=json']))?.[1];
      const leader = this.started.find((member) => member.id === id);
      if (!leader?.process.running) throw new Error('etcd has no leader');
      return leader;
    });
  }

  async moveLeader(leader: EtcdMember, transferee: EtcdMember): Promise<void> {
    await this.http(leader, '/v3/maintenance/transfer-leadership', { targetID: transferee.id });
  }

  /** As a full disk or a failed hash check would. etcdctl can only list and disarm. */
  async raiseAlarm(member: EtcdMember, alarm: 'NOSPACE' | 'CORRUPT' = 'NOSPACE', memberID = member.id): Promise<void> {
    await until(() => this.http(member, '/v3/maintenance/alarm', { action: 'ACTIVATE', memberID, alarm }));
  }

  /** Runs etcdctl against the first member that runs and takes the command. Fails with what each of them said. */
  async ctl(args: string[], members = this.started): Promise<string> {
    const failures: unknown[] = [];
    for (const { name, address } of members.filter(({ process }) => process.running)) {
      const identity = join(this.dir, `${name}.pem`);
      const tls = [`--cacert=${join(this.dir, 'etcd-ca.crt')}`, `--cert=${identity}`, `--key=${identity}`];
      try {
        return (await execa(join(this.bin, 'etcdctl'), [`--endpoints=${urlOf(address)}`, ...tls, ...args])).stdout;
      } catch (error) {
        failures.push(error);
      }
    }
    throw new Error(failures.join('\n') || 'no etcd member runs');
  }

  async stop(): Promise<void> {
    for (const stop of this.proxyStops.splice(0)) stop();
    await Promise.all(this.started.map(({ process }) => process.stop()));
  }

  /** One request to etcd's JSON gateway. */
  async http(
    { name, httpAddress }: Pick<EtcdMember, 'name' | 'httpAddress'>,
    path: string,
    body?: object,
  ): Promise<void> {
    const pem = await readFile(join(this.dir, `${name}.pem`));
    const tls = { cert: pem, key: pem, ca: this.ca.cert, allowPartialTrustChain: true, agent: false };
    const options = { ...tls, method: body ? 'POST' : 'GET', signal: AbortSignal.timeout(5_000) };
    const sent = request(urlOf(httpAddress) + path, options).on('error', () => {});
    const [response] = await once(sent.end(JSON.stringify(body)), 'response');
    const answer = await text(response);
    if (response.statusCode === 200) return;
    const { code, message } = JSON.parse(answer);
    throw new EtcdError(code, message);
  }

  /** gRPC alone on 2379, plain metrics on 2381, and all of etcd's HTTP with TLS on 2382. */
  private async asRke2(name: string, address: Address, identity: KeyPair) {
    const [metrics, second] = [
      { ...address, port: await portFor(this.dir, `${name}-metrics`, address.host) },
      { ...address, port: await portFor(this.dir, `${name}-second`, address.host) },
    ];
    const flags = [...RKE2_TIMING, `--listen-metrics-urls=http://${metrics.host}:${metrics.port}`];
    const { all } = await execa(etcdProgram(this.bin), ['--help'], { all: true });
    const splits = all.includes('--listen-client-http-urls');
    if (splits) flags.push(`--listen-client-http-urls=${urlOf(second)}`);
    else this.proxyStops.push(await serveGrpcOnly(second, urlOf(address), { ...identity, ca: this.ca.cert }));
    const [grpc, httpAddress] = splits ? [address, second] : [second, address];
    return {
      flags,
      httpAddress,
      ports: new Map<number, Address>().set(2379, grpc).set(2381, metrics).set(2382, httpAddress),
    };
  }

  private async announce(name: string, peerUrl: string): Promise<string> {
    // The list, not the reply, says whether it worked: an add that timed out may still have been applied.
    const lines = await until(async () => {
      await this.ctl(['member', 'add', name, '--learner', `--peer-urls=${peerUrl}`]).catch((error) => {
        if (!String(error).includes('already exists')) throw error;
      });
      const listed = await this.ctl(['member', 'list']);
      if (!listed.includes(peerUrl)) throw new Error(`${name} is not listed yet`);
      return listed.split('\n').map((line) => line.split(', '));
    });
    return lines.map(([, , known, url]) => `${url === peerUrl ? name : known}=${url}`).join();
  }
}

function urlOf({ host, port }: Address): string {
  return `https://${host}:${port}`;
}
