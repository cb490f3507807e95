import { z } from 'zod';
import { Count, type KubeObject } from '../../../api/meta.js';
import { Annotation } from '../../../api/names.js';
import { annotationOf } from '../../../api/objects.js';
import { recordOf } from '../../../api/records.js';
import type { ControlPlaneState } from '../../model/model.js';

const MAX_EARLIER = 10;

export const Defragmented = z.object({
  /** The value of the annotation that asked for it. */
  request: z.string(),
  /** The IDs of the members that are done. */
  members: z.array(z.string()),
  /** In a row. */
  failures: Count.optional(),
  outcome: z.enum(['done', 'failed', 'refused']).optional(),
  message: z.string().optional(),
  /** Requests that ended before this one. GitOps may put one of them back. */
  earlier: z.array(z.string()).optional(),
});
export type Defragmented = z.infer<typeof Defragmented>;

/** How the present request stands. Undefined without one. */
export function requestOf(plane: KubeObject): Defragmented | undefined {
  const request = annotationOf(plane, Annotation.defragment);
  if (request === undefined) return undefined;
  const record = recordOf(plane, Annotation.defragmented, Defragmented);
  if (record?.request === request) return record;
  const earlier = [...(record?.outcome ? [record.request] : []), ...(record?.earlier ?? [])];
  return earlier.includes(request) ? undefined : { request, members: [], earlier: earlier.slice(0, MAX_EARLIER) };
}

export function openRequest({ plane }: ControlPlaneState): Defragmented | undefined {
  const request = requestOf(plane);
  return request?.outcome ? undefined : request;
}
