import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { Box } from '../../src/local/box.js';
import { kubernetesTools } from '../../src/local/tools.js';
import { rounded } from '../meter.js';

/** Of about the size of a Pod, and in hex, which gzip halves. Real objects shrink more. */
const VALUE_BYTES = 7_900;
const PUTS_AT_ONCE = 128;
const POLL_MS = 500;

/** The one etcd member of a `quorate dev`, reached from its own network with etcdctl and curl. */
export class Member {
  private written = 0;

  private constructor(
    private readonly enter: string[],
    private readonly tools: string,
    private readonly url: string,
    private readonly tls: string[],
  ) {}

  static async of(dir: string): Promise<Member> {
    const [box] = Box.all(dir);
    if (!box) throw new Error('there is no machine');
    const { address, version, hub } = box.made();
    const pki = join(box.disk, 'etc/kubernetes/pki/etcd');
    const tls = [
      '--cacert',
      `${pki}/ca.crt`,
      '--cert',
      `${pki}/healthcheck-client.crt`,
      '--key',
      `${pki}/healthcheck-client.key`,
    ];
    return new Member(hub.enterCommand(), await kubernetesTools(version), `https://${address}:2379`, tls);
  }

  async etcdctl(args: string[], input?: string): Promise<string> {
    const command = [
      join(this.tools, 'etcdctl'),
      `--endpoints=${this.url}`,
      '--command-timeout=10m',
      ...this.tls,
      ...args,
    ];
    return (await execa('nsenter', [...this.enter, ...command], { input })).stdout;
  }

  async fill(megabytes: number): Promise<void> {
    const size = async (): Promise<number> =>
      JSON.parse(await this.etcdctl(['endpoint', 'status', '-w', 'json']))[0].Status.dbSize;
    while ((await size()) < megabytes * 1e6)
      for (let round = 0; round < 10; round++) {
        const put = (): string => `put /filler/${this.written++} ${randomBytes(VALUE_BYTES / 2).toString('hex')}\n`;
        await this.etcdctl(['txn'], `\n${Array.from({ length: PUTS_AT_ONCE }, put).join('')}\n\n`);
      }
  }

  /** From one probe of Quorate's to the first after `end`. Each lists the members, which nobody else does. */
  async watchProbes(): Promise<{ end(): Promise<number[]> }> {
    const next = async (): Promise<number> => {
      const before = await this.memberLists();
      do await sleep(POLL_MS);
      while ((await this.memberLists()) === before);
      return performance.now();
    };
    const times = [await next()];
    let ending = false;
    const watching = (async () => {
      while (!ending) times.push(await next());
    })();
    return {
      async end() {
        ending = true;
        await watching;
        return times.slice(1).map((time, index) => rounded((time - (times[index] ?? 0)) / 1000, 1));
      },
    };
  }

  private async memberLists(): Promise<string | undefined> {
    const curl = ['curl', '--silent', '--fail', '--noproxy', '*', ...this.tls, `${this.url}/metrics`];
    const { stdout } = await execa('nsenter', [...this.enter, ...curl]);
    return /^grpc_server_started_total\{grpc_method="MemberList".*$/m.exec(stdout)?.[0];
  }
}
