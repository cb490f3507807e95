const BOOTSTRAP_TOKEN = /\b([a-z0-9]{6})\.[a-z0-9]{16}\b/g;
const LONGEST = 500;

/** An error as one short line that is safe to put in a condition, a log or a workflow history. */
export function causeOf(error: unknown): string {
  // A connection to a name with several addresses fails with an AggregateError that has no message.
  const first: unknown = error instanceof AggregateError && !error.message ? error.errors[0] : error;
  const message = first instanceof Error ? first.message : String(first);
  return message.replace(BOOTSTRAP_TOKEN, '$1.***').replace(/\s+/g, ' ').slice(0, LONGEST);
}
