import type { KubeObject } from '../api/meta.js';

/** A write as data. A patch or a delete is conditional on the object being as it was observed. */
export type Write = {
  object: KubeObject;
  /** Otherwise in the management cluster. */
  inWorkload?: boolean;
  /** It rests on more than its preconditions cover, so it must not be sent on old reads. */
  needsFreshReads?: boolean;
} & (
  | { verb: 'create' | 'delete' }
  | {
      verb: 'patch';
      patch: { metadata?: object; [key: string]: unknown };
      strategic?: boolean;
      subresource?: 'status';
      /** It is a note, which needs only the object's UID to match, and is dropped if the object has gone. */
      unconditional?: boolean;
    }
);

/** `via` is the Node of the member that is asked. */
export type EtcdCall = { verb: 'removeMember' | 'moveLeader'; memberId: string; via?: string };

/** What a step does. An activity applies it to the cluster, and a forecast to a snapshot. */
export type Effect = Write | EtcdCall;

export function annotate(object: KubeObject, annotations: Record<string, string | null>): Write & { verb: 'patch' } {
  return { verb: 'patch', object, patch: { metadata: { annotations } } };
}
