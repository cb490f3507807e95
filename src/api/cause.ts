import { plain } from './text.js';

const BOOTSTRAP_TOKEN = /\b([a-z0-9]{6})\.[a-z0-9]{16}\b/g;
const URL_CREDENTIALS = /(?<=:\/\/)[^/\s]+@/g;
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*-----|$)/gs;
const MAX_LENGTH = 500;

/** An error as one short line that is safe to put in a condition, a log or a workflow history. */
export function causeOf(error: unknown): string {
  // A connection to a name with several addresses fails with an AggregateError that has no message.
  const first: unknown = error instanceof AggregateError && !error.message ? error.errors[0] : error;
  const message = first instanceof Error ? first.message : String(first);
  const safe = message.replace(BOOTSTRAP_TOKEN, '$1.***').replace(URL_CREDENTIALS, '***@').replace(PRIVATE_KEY, '***');
  return plain(safe.replace(/\s+/g, ' ').slice(0, MAX_LENGTH));
}
