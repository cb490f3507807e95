import { once } from 'node:events';
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'node:tls';
import { execa } from 'execa';
import semver from 'semver';
import { describe, expect, test } from 'vitest';
import { Channel } from '../../src/clients/etcd/channel.js';
import { GrpcEtcdClient } from '../../src/clients/etcd/grpc-client.js';
import { createAuthority, issueCertificate } from '../../src/clients/pki/authority.js';
import { stackTools } from '../../src/local/tools.js';
import { type EtcdMember, EtcdMembers, etcdProgram } from '../support/workload/etcd.js';
import { until } from '../support/workload/server.js';
import type { Subject } from './subject.js';
import { conformance } from './suite.js';

const GROWN_QUORUM_RELEASES = '>3.5.29 <3.6.0 || >3.6.10';
const HOST = '127.0.0.1';
const algorithm = 'ECDSA-P256';

const bin = await stackTools();
const release = await releaseOf(etcdProgram(bin));

async function releaseOf(program: string): Promise<string> {
  return /^etcd Version: (\S+)/.exec((await execa(program, ['--version'])).stdout)?.[1] ?? 'unknown';
}

async function real(): Promise<Subject> {
  const dir = await mkdtemp(join(tmpdir(), 'quorate-conformance-'));
  const ca = await createAuthority({ commonName: 'etcd-ca', algorithm });
  const identity = await issueCertificate(ca, { commonName: 'test', usages: ['client'], lifeMs: 3_600_000, algorithm });
  const etcd = new EtcdMembers(bin, dir, ca);
  const members = new Map([['a', await etcd.add('a', HOST)]]);
  const member = (name: string) => members.get(name) as EtcdMember;
  const channels = new Map<string, Channel>();

  async function dial(name: string) {
    // The port of a process that has ended may be somebody else's by now.
    if (!members.get(name)?.process.running) throw new Error('the connection to etcd was refused');
    const socket = connect({ ...member(name).address, ...identity, ca: ca.cert, ALPNProtocols: ['h2'] });
    await once(socket, 'secureConnect');
    return socket;
  }

  return {
    addRule: semver.satisfies(release, GROWN_QUORUM_RELEASES) ? 'grownQuorum' : 'everyVoter',
    client: (name) => {
      const channel = channels.get(name) ?? new Channel(`etcd-${name}`, () => dial(name));
      channels.set(name, channel);
      return new GrpcEtcdClient(async () => channel);
    },
    peerURL: (name) => etcd.peerUrl(name, HOST),
    addLearner: async (name) =>
      etcd.http(member('a'), '/v3/cluster/member/add', { peerURLs: [await etcd.peerUrl(name, HOST)], isLearner: true }),
    promote: (id) => etcd.http(member('a'), '/v3/cluster/member/promote', { ID: id }),
    start: async (name) => {
      if (members.has(name)) await member(name).process.start();
      else members.set(name, await etcd.add(name, HOST));
    },
    haunt: async (name) => {
      const { process } = member(name);
      // It may serve for a moment, before a peer tells it.
      await process.start().catch((error) => expect(error.message).toContain('ended with exit code'));
      await until(() => expect(process.running).toBe(false));
    },
    kill: (name) => member(name).process.stop(),
    raiseAlarm: (name) => etcd.raiseAlarm(member(name)),
    now: () => performance.now(),
    sleep: (ms) => sleep(ms),
    run: (story) => story(),
    close: async () => {
      for (const channel of channels.values()) channel.close();
      await etcd.stop();
      await rm(dir, { recursive: true, force: true });
    },
  };
}

describe(`etcd ${release}`, () => conformance(real));

// vitest.config.ts runs this file once more for each of them.
test('the folders in QUORATE_ETCD_BIN hold the releases that they are named after', async ({ skip }) => {
  const folder = process.env.QUORATE_ETCD_BIN ?? '';
  skip(!folder, 'QUORATE_ETCD_BIN is not set, so only the pinned etcd is tested');
  const names = await readdir(folder);
  expect(names).not.toEqual([]);
  expect(await Promise.all(names.map((name) => releaseOf(join(folder, name, 'etcd'))))).toEqual(names);
});
