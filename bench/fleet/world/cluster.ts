import { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import type { KubeObject } from '../../../src/api/meta.js';
import { objectsOfCluster, objectsOfHost } from './objects.js';

export interface Member {
  id: string;
  name: string;
  /** When it was cut off from its peers. */
  downSince?: number;
}

let members = 0;

/** The state of one workload cluster. It emits each change under the plural of the object's kind. */
export class SimulatedCluster extends EventEmitter {
  /** That of its kube-system. */
  readonly uid = crypto.randomUUID();
  readonly hosts = new Set<string>();
  readonly sockets = new Set<Socket>();
  members: Member[] = [];
  leaderId?: string;
  /** Connections stay open and new ones are accepted, but nothing is ever answered. */
  cutOff = false;
  revision = 0;
  /** When its etcd last served a call. */
  askedAt = 0;
  private readonly objects = new Map<string, KubeObject>();

  get(plural: string, name: string): KubeObject | undefined {
    return this.objects.get(`${plural}/${name}`);
  }

  list(plural: string): KubeObject[] {
    return [...this.objects.values()].filter((object) => pluralOf(object) === plural);
  }

  put(object: KubeObject): KubeObject {
    const stored = { ...object, metadata: { ...object.metadata, resourceVersion: String(++this.revision) } };
    this.objects.set(keyOf(object), stored);
    this.emit(pluralOf(object), { type: 'MODIFIED', object: stored });
    return stored;
  }

  /** Boots and joins in no time. */
  addHost(name: string, version: string): void {
    if (this.hosts.has(name)) return;
    if (this.revision === 0) for (const object of objectsOfCluster(version, this.uid)) this.put(object);
    this.hosts.add(name);
    this.members.push({ id: String(++members), name });
    this.leaderId ??= String(members);
    for (const object of objectsOfHost(name, version)) this.put(object);
  }

  removeHost(name: string): void {
    this.hosts.delete(name);
    for (const object of this.objects.values()) {
      if (!object.metadata.name.endsWith(name)) continue;
      this.objects.delete(keyOf(object));
      const metadata = { ...object.metadata, resourceVersion: String(++this.revision) };
      this.emit(pluralOf(object), { type: 'DELETED', object: { ...object, metadata } });
    }
    this.emit(`gone ${name}`);
  }

  reconnect(): void {
    this.cutOff = false;
    for (const socket of this.sockets) socket.destroy();
  }
}

function pluralOf({ kind }: KubeObject): string {
  return `${kind.toLowerCase()}s`;
}

function keyOf(object: KubeObject): string {
  return `${pluralOf(object)}/${object.metadata.name}`;
}
