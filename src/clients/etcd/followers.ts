import { setTimeout as sleep } from 'node:timers/promises';
import type { EtcdClient, Traffic } from './client.js';

/** A leader and each follower exchange heartbeats ten times a second, and twice a second on RKE2. */
const LISTEN = { samples: 3, pauseMs: 400 };
/** Of its earlier rate. One that has frozen for a twentieth of the time since the last probe falls below it. */
const STEADY = 0.95;

/** Tells from probe to probe which followers one leader hears. etcd 3.6 keeps a frozen one's connection, and only its silence tells. */
export class Followers {
  private last?: { at: number; received: Traffic['received']; rates: Record<string, number> };

  /** Metrics are most of a probe's cost, so they are read again only for a follower whose traffic has fallen. */
  async heard({ received, dropsSilentPeers }: Traffic, leader: Pick<EtcdClient, 'traffic'>): Promise<string[]> {
    const connected = Object.keys(received);
    if (dropsSilentPeers) return connected;
    const [at, last] = [performance.now(), this.last];
    const rateOf = (id: string): number => ((received[id] ?? 0) - (last?.received[id] ?? NaN)) / (at - (last?.at ?? 0));
    this.last = { at, received, rates: Object.fromEntries(connected.map((id) => [id, rateOf(id)])) };
    // A first probe goes with a reconcile, which asks every member.
    if (!last) return connected;
    const doubted = connected.filter((id) => !(rateOf(id) > 0 && rateOf(id) >= STEADY * (last.rates[id] ?? NaN)));
    const silent = await stillSilent(doubted, received, leader);
    return connected.filter((id) => !silent.includes(id));
  }
}

/** Listens for these peers of one member. Returns those from which it gets no more bytes than it had. */
export async function stillSilent(
  peers: string[],
  before: Traffic['received'],
  member: Pick<EtcdClient, 'traffic'>,
): Promise<string[]> {
  let silent = peers;
  for (let sample = 0; sample < LISTEN.samples && silent.length > 0; sample++) {
    await sleep(LISTEN.pauseMs);
    const { received } = await member.traffic();
    silent = silent.filter((id) => (received[id] ?? before[id]) === before[id]);
  }
  return silent;
}
