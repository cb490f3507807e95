import type { IncomingHttpHeaders } from 'node:http';
import { z } from 'zod';
import { KubeError } from './kube.js';
import { LARGEST_OBJECT, Meter } from './limits.js';

/** `most` keeps one wrong header from putting off a repair for hours. */
const RETRY_AFTER_MS = { least: 100, unstated: 1_000, most: 60_000 };

const Status = z
  .object({
    reason: z.string().optional(),
    message: z.string().optional(),
    details: z.object({ retryAfterSeconds: z.number().optional() }).optional().catch(undefined),
  })
  .catch({});

const QUOTED_VALUE = /((?:Invalid|Duplicate|Unsupported) value): "(?:[^"\\]|\\.)*"/g;
/** The last choice takes the rest of a line with no bracket, which would otherwise be searched again for each value. */
const ANY_VALUE = /((?:Invalid|Duplicate|Unsupported) value)(?:: "(?:[^"\\]|\\.)*"|: .*[}\]]|(: .*))/g;

/** An answer over either version of HTTP, with its body unread. */
export interface Answer extends AsyncIterable<Buffer> {
  statusCode?: number;
  headers: IncomingHttpHeaders;
}

export async function refusalIn(answer: Answer): Promise<KubeError> {
  const body = await new Meter('a refusal', LARGEST_OBJECT).read(answer).catch(() => '');
  return refusal(answer.statusCode ?? 0, body.toString(), answer.headers['retry-after']);
}

export function refusal(status: number, body: string, retryAfter?: string): KubeError {
  const { reason, message, details } = parseStatus(body);
  // Validation errors repeat the rejected value, which may be a password or an inline file.
  const withoutValue = (_: string, lead: string, rest = ''): string => lead + rest.replace(QUOTED_VALUE, '$1');
  const valueless = message?.replace(ANY_VALUE, withoutValue);
  return new KubeError(
    status,
    reason ?? (status === 404 ? 'NotFound' : 'Unknown'),
    valueless ?? (status === 429 ? 'HTTP 429: the server is throttling requests' : `HTTP ${status}`),
    retryAfterMs(status, retryAfter ?? details?.retryAfterSeconds),
  );
}

function parseStatus(body: string): z.infer<typeof Status> {
  try {
    const status = JSON.parse(body) ?? {};
    // Upstream's in-memory provider wraps it.
    return Status.parse(status.ErrStatus ?? status);
  } catch {
    return {};
  }
}

/** The header gives seconds or a date. */
function retryAfterMs(status: number, given: string | number | undefined): number | undefined {
  if (status !== 429 && status < 500) return undefined;
  const ms = /^\d+$/.test(String(given)) ? Number(given) * 1000 : Date.parse(String(given)) - Date.now();
  if (Number.isNaN(ms)) return status === 429 ? RETRY_AFTER_MS.unstated : undefined;
  return Math.min(Math.max(ms, RETRY_AFTER_MS.least), RETRY_AFTER_MS.most);
}
