// Who runs a command and why, for the audit trail.
import { causeOf } from '../api/cause.js';
import type { KubeObject } from '../api/meta.js';
import type { Resource } from '../api/resource.js';
import { MAX_REASON_LENGTH } from '../api/temporal/pacing-messages.js';
import type { Signature } from '../api/temporal/standing.js';
import { amend } from '../clients/kube/amend.js';
import type { KubeClient } from '../clients/kube/client.js';
import type { Kube } from '../clients/kube/kube.js';
import { auditing, type NewEntry } from '../objects/audit.js';
import { InputError } from './input-error.js';
import { printWarning } from './output.js';

const REVIEW = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
const MAX_USERNAME_LENGTH = 256;

export interface ReasonOptions {
  reason?: string;
}

export function checkReason({ reason }: ReasonOptions): void {
  if (reason !== undefined && (reason.trim() === '' || reason.length > MAX_REASON_LENGTH))
    throw new InputError(`--reason takes text of 1 to ${MAX_REASON_LENGTH} characters`);
}

/** The API server says who. An emergency does not wait for that, so a failure is only a warning. */
export async function sign(kube: KubeClient, { reason }: ReasonOptions): Promise<Omit<Signature, 'at'>> {
  checkReason({ reason });
  const request = { method: 'POST', path: `/apis/${REVIEW.apiVersion}/selfsubjectreviews`, body: REVIEW } as const;
  const by = await kube.transport.json<{ status?: { userInfo?: { username?: string } } }>(request).then(
    ({ status }) => status?.userInfo?.username?.slice(0, MAX_USERNAME_LENGTH),
    (error: unknown) => void printWarning(`quorate: this is recorded without your name: ${causeOf(error)}`),
  );
  return { by, reason };
}

/** For what has been done by a write to another object, or by several. */
export async function record<T extends KubeObject>(
  kube: Kube,
  resource: Resource<T>,
  object: T,
  entry: NewEntry,
): Promise<void> {
  await amend(kube, resource, object, (latest) => ({ annotations: auditing(latest, [entry], Date.now()) })).catch(
    (error: unknown) => printWarning(`quorate: it is done, but missing from the audit trail: ${causeOf(error)}`),
  );
}
