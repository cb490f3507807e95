import type { EtcdClient } from '../../src/clients/etcd/client.js';
import type { AddRule } from '../simulation/world/etcd.js';

/** An etcd cluster under test, which begins as the one member `a`. Members go by the names of their hosts. */
export interface Subject {
  addRule: AddRule;
  client(name: string): EtcdClient;
  peerURL(name: string): Promise<string>;

  /** kubeadm's two requests. Each is sent once, to `a`, and fails with etcd's words. */
  addLearner(name: string): Promise<void>;
  promote(id: string): Promise<void>;

  /** Starts a member that has been added, on the data that it has. */
  start(name: string): Promise<void>;
  kill(name: string): Promise<void>;
  raiseAlarm(name: string): Promise<void>;
  /** Starts a removed member on its old data, and resolves when it has given up. */
  haunt(name: string): Promise<void>;

  now(): number;
  sleep(ms: number): Promise<void>;
  /** Lets time pass for as long as `story` needs it. */
  run(story: () => Promise<void>): Promise<void>;
  close(): Promise<void>;
}
