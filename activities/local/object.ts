import { isDeepStrictEqual } from 'node:util';
import { LOCAL_FINALIZER, type LocalCluster, type LocalMachine, type LocalReport } from '../../src/api/local.js';
import { refOf } from '../../src/api/objects.js';
import type { Resource } from '../../src/api/resource.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { ignoring, type MergePatch, type WriteOptions } from '../../src/clients/kube/kube.js';
import { newCondition, withConditions } from '../../src/objects/conditions.js';
import { Refusal } from '../failure.js';
import type { Ports } from '../ports.js';

/** The UID keeps an object from inheriting the folder of an earlier one with its name. */
export function folderName({ name, uid }: EntityRef): string {
  return `${name.slice(0, 63)}_${uid}`;
}

/** A LocalCluster or LocalMachine, with writes that are skipped when they would change nothing. */
export class LocalObject<T extends LocalCluster | LocalMachine> {
  static async read<T extends LocalCluster | LocalMachine>(
    ports: Ports,
    resource: Resource<T>,
    ref: EntityRef,
  ): Promise<LocalObject<T> | undefined> {
    const object = await ports.management.get(resource, ref);
    if (object && object.metadata.uid === ref.uid) return new LocalObject(ports, resource, object);
    // The caller removes the folder of an object that is gone, and whoever can start a workflow chooses its reference.
    if ((await ports.management.list(resource)).some((other) => folderName(refOf(other)) === folderName(ref)))
      throw new Refusal(`the folder ${folderName(ref)} belongs to another ${resource.kind}`);
    return undefined;
  }

  private constructor(
    private readonly ports: Ports,
    private readonly resource: Resource<T>,
    public object: T,
  ) {}

  async hold(): Promise<void> {
    const { finalizers = [] } = this.object.metadata;
    if (!finalizers.includes(LOCAL_FINALIZER))
      await this.patch({ metadata: { finalizers: [...finalizers, LOCAL_FINALIZER] } });
  }

  /** Returns whether that was the last finalizer, so that the object is gone. */
  async release(): Promise<boolean> {
    const { finalizers = [] } = this.object.metadata;
    const others = finalizers.filter((name) => name !== LOCAL_FINALIZER);
    if (others.length < finalizers.length)
      await this.patch({ metadata: { finalizers: others } }).catch(ignoring('NotFound'));
    return others.length === 0;
  }

  async setSpec(spec: NonNullable<T['spec']>): Promise<void> {
    if (changes(this.object.spec, spec)) await this.patch({ spec });
  }

  /** Sets the Ready condition, which is true for the reason `Ready` alone, and other fields of the status. */
  async report(reason: string, message: string, fields: T['status'] = {}): Promise<LocalReport> {
    const ready = newCondition('Ready', reason === 'Ready', reason, message);
    const status = { ...fields, conditions: withConditions(this.object, [ready], this.ports.now(), ['Ready']) };
    if (changes(this.object.status, status))
      await this.patch({ status: clearingUnset(status) }, { subresource: 'status' });
    return { summary: message || reason };
  }

  private async patch(patch: MergePatch, options?: WriteOptions): Promise<void> {
    this.object = await this.ports.management.patch(this.resource, this.object.metadata, patch, options);
  }
}

/** In a merge patch, only null removes a field. */
function clearingUnset(fields: object): object {
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, value ?? null]));
}

function changes(current: Record<string, unknown> = {}, wanted: object): boolean {
  return Object.entries(wanted).some(([key, value]) => !isDeepStrictEqual(current[key], value));
}
