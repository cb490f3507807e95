import { expect } from 'vitest';
import type { EtcdReport } from '../../src/api/etcd.js';
import { probeEtcd } from '../../src/clients/etcd/probe.js';
import type { Subject } from './subject.js';

/** It allows for a machine that is very busy. */
const TIMEOUT_MS = 60_000;

/** Drives a subject and reads it through Quorate's client, with names in place of member IDs. */
export class Observer {
  private readonly ids = new Map<string, string>();

  constructor(readonly etcd: Subject) {}

  id(name: string): string {
    const id = this.ids.get(name);
    if (!id) throw new Error(`${name} was never a member`);
    return id;
  }

  nameOf(id: string | null): string | undefined {
    return [...this.ids].find(([, known]) => known === id)?.[0];
  }

  async until<T>(attempt: () => Promise<T>): Promise<T> {
    for (const deadline = this.etcd.now() + TIMEOUT_MS; ; await this.etcd.sleep(100))
      try {
        return await attempt();
      } catch (error) {
        if (this.etcd.now() > deadline) throw error;
      }
  }

  /** A stray election may answer first. A request that is wrongly granted never comes to be refused in these words. */
  async refuses(request: () => Promise<unknown>, words: string | RegExp, ...codes: number[]): Promise<void> {
    await this.until(async () => {
      const refusal = await request().then(
        () => ({ message: 'it was granted' }),
        (error) => error,
      );
      expect(refusal.message).toMatch(words);
      expect(refusal.code).toBeOneOf(codes.length > 0 ? codes : [undefined]);
    });
  }

  async says(question: () => Promise<unknown>, expected: unknown): Promise<void> {
    await this.until(async () => expect(await question()).toEqual(expected));
  }

  /** The list, not the reply, says whether it worked: an add that timed out may still have been applied. */
  async enrol(name: string): Promise<void> {
    const url = await this.etcd.peerURL(name);
    await this.until(async () => {
      const listed = (await this.etcd.client('a').members()).find(({ peerURLs }) => peerURLs.includes(url));
      if (listed) return void this.ids.set(name, listed.id);
      await this.etcd.addLearner(name);
      throw new Error(`${name} is not listed yet`);
    });
  }

  async promote(name: string): Promise<void> {
    await this.until(async () => {
      if (!(await this.members()).includes(name)) await this.etcd.promote(this.id(name));
    });
  }

  async lead(name: string): Promise<void> {
    await this.until(async () => {
      const leader = await this.leader();
      if (leader && leader !== name) await this.etcd.client(leader).moveLeader(this.id(name));
      expect(await this.leader()).toBe(name);
    });
  }

  async leader(): Promise<string | undefined> {
    return this.nameOf((await this.etcd.client('a').status()).leaderId);
  }

  /** As in `['a', 'b (learner)', 'c (nameless learner)']`. */
  async members(): Promise<string[]> {
    const listed = await this.etcd.client('a').members();
    return listed
      .map(({ id, name, isLearner }) =>
        isLearner ? `${name || this.nameOf(id)} (${name ? '' : 'nameless '}learner)` : name,
      )
      .sort();
  }

  async peers(asked: string): Promise<Record<string, boolean>> {
    const peers = await this.etcd.client(asked).peers();
    return Object.fromEntries(Object.entries(peers).map(([id, connected]) => [this.nameOf(id), connected]));
  }

  probe(nodes = [...this.ids.keys()]): Promise<EtcdReport> {
    return probeEtcd((name) => this.etcd.client(name), nodes, this.etcd);
  }

  summary({ members }: EtcdReport): Record<string, string> {
    const words = members.map(({ id, health, connected }) => [this.nameOf(id), `${health}, connected: ${connected}`]);
    return Object.fromEntries(words);
  }

  sees(expected: Record<string, string>, nodes?: string[]): Promise<EtcdReport> {
    return this.until(async () => {
      const report = await this.probe(nodes);
      expect(this.summary(report)).toEqual(expected);
      return report;
    });
  }
}
