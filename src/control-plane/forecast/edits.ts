// Changes to a snapshot. Each gives a new one, since the planner remembers what it made of each object.
import type { EtcdReport } from '../../api/etcd.js';
import type { KubeObject } from '../../api/meta.js';
import type { Snapshot, WorkloadState } from '../../api/snapshot.js';
import { isRecord } from '../../objects/compare.js';
import type { Write } from '../../objects/write.js';

/** A JSON merge patch: null removes a key, and a list is replaced whole. */
export function merged<T>(value: T, patch: unknown): T {
  if (!isRecord(patch)) return patch as T;
  const fields = new Map(Object.entries(isRecord(value) ? value : {}));
  for (const [key, item] of Object.entries(patch)) {
    if (item === null) fields.delete(key);
    else if (item !== undefined) fields.set(key, merged(fields.get(key), item));
  }
  return Object.fromEntries(fields) as T;
}

export const creating = (object: KubeObject): Write => ({ verb: 'create', object });
export const deleting = (object: KubeObject): Write => ({ verb: 'delete', object });
export const patching = (object: KubeObject, patch: Record<string, unknown>): Write => ({
  verb: 'patch',
  object,
  patch,
});

/** A creation takes the place of an object of the same kind and name. */
function written(objects: KubeObject[], write: Write): KubeObject[] {
  const { kind, metadata } = write.object;
  const isMeant = (object: KubeObject): boolean => object.kind === kind && object.metadata.name === metadata.name;
  if (write.verb === 'patch') return objects.map((object) => (isMeant(object) ? merged(object, write.patch) : object));
  return [...objects.filter((object) => !isMeant(object)), ...(write.verb === 'create' ? [write.object] : [])];
}

export function inManagement(snapshot: Snapshot, writes: Write[]): Snapshot {
  return { ...snapshot, management: writes.reduce(written, snapshot.management) };
}

function stateOf({ workload }: Snapshot): WorkloadState | undefined {
  return workload && 'objects' in workload ? workload : undefined;
}

/** A cluster that cannot be read stays so. */
export function inWorkload(snapshot: Snapshot, writes: Write[]): Snapshot {
  const state = stateOf(snapshot);
  return state ? { ...snapshot, workload: { ...state, objects: writes.reduce(written, state.objects) } } : snapshot;
}

export function inEtcd(snapshot: Snapshot, change: (etcd: EtcdReport) => Partial<EtcdReport>): Snapshot {
  const state = stateOf(snapshot);
  if (!state?.etcd || !('members' in state.etcd)) return snapshot;
  return { ...snapshot, workload: { ...state, etcd: { ...state.etcd, ...change(state.etcd) } } };
}

export function withoutMember(snapshot: Snapshot, id: string | undefined): Snapshot {
  return inEtcd(snapshot, ({ leaderId, members }) => {
    const staying = members.filter((member) => member.id !== id);
    const elected = staying.find(({ health, isLearner }) => health === 'healthy' && !isLearner);
    return { members: staying, leaderId: leaderId === id ? elected?.id : leaderId };
  });
}
