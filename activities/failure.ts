import type { FailureType } from '../src/api/temporal/messages.js';
import { EtcdError, GrpcCode } from '../src/clients/etcd/client.js';
import { KubeError } from '../src/clients/kube/kube.js';

/** Thrown by an activity that was asked for something which trying again cannot give. */
export class Refusal extends Error {
  override name = 'Refusal';
}

const PERMANENT: { http: number[]; grpc: number[] } = {
  // Bad request, forbidden, method not allowed, too large, unsupported media type, invalid.
  http: [400, 403, 405, 413, 415, 422],
  grpc: [GrpcCode.invalidArgument, GrpcCode.permissionDenied, GrpcCode.unimplemented, GrpcCode.unauthenticated],
};

/** Whatever is not listed is transient: a leader change, no leader, a conflict, 429, 5xx, a timeout, a refused connection. */
export function failureType(error: unknown): FailureType {
  const permanent =
    error instanceof Refusal ||
    (error instanceof KubeError && PERMANENT.http.includes(error.status)) ||
    (error instanceof EtcdError && PERMANENT.grpc.includes(error.code));
  return permanent ? 'Permanent' : 'Transient';
}

/** How long a server has asked to be left alone, which then takes the place of a step's own back-off. */
export function retryDelayMs(error: unknown): number | undefined {
  return error instanceof KubeError ? error.retryAfterMs : undefined;
}
