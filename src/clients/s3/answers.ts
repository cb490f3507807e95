import { XMLParser } from 'fast-xml-parser';
import { z } from 'zod';

export class StoreError extends Error {
  override name = 'StoreError';

  constructor(
    message: string,
    readonly transient = false,
  ) {
    super(message);
  }
}

const ObjectInfo = z.object({
  Key: z.string(),
  Size: z.coerce.number(),
  ETag: z.string().transform((quoted) => quoted.replace(/"|&#34;/g, '')),
});
export type ObjectInfo = z.infer<typeof ObjectInfo>;

const Upload = z.object({ Key: z.string(), UploadId: z.string() });
export type Upload = z.infer<typeof Upload>;

/** What Quorate reads of any of S3's documents. */
const Fields = z.object({
  Code: z.string().optional(),
  UploadId: z.string().optional(),
  IsTruncated: z.string().optional(),
  NextContinuationToken: z.string().optional(),
  Contents: z.array(ObjectInfo).default([]),
  CommonPrefixes: z.array(z.object({ Prefix: z.string() })).default([]),
  Upload: z.array(Upload).default([]),
});
/** `root` is the name of its element, and absent where it is not such a document. */
export type Page = z.infer<typeof Fields> & { root?: string };

const parser = new XMLParser({
  parseTagValue: false,
  ignoreDeclaration: true,
  isArray: (name) => ['Contents', 'CommonPrefixes', 'Upload'].includes(name),
});

export function documentIn(body: Buffer): Page {
  try {
    const [root, fields] = Object.entries(parser.parse(body))[0] ?? [];
    return { root, ...Fields.parse(fields || {}) };
  } catch {
    return Fields.parse({});
  }
}

const CREDENTIALS = "Check the credentials in the store's Secret.";
const REGION = "Check the endpoint and the region in the store's Secret.";
const ROOM = 'Make room in the store.';
const ADVICE: Record<string, string> = {
  AccessDenied: 'Check the credentials, and what they may do in the bucket.',
  AuthorizationHeaderMalformed: REGION,
  InvalidAccessKeyId: CREDENTIALS,
  NoSuchBucket: 'Create the bucket.',
  PermanentRedirect: REGION,
  QuotaExceeded: ROOM,
  RequestTimeTooSkewed: "Correct this host's clock.",
  SignatureDoesNotMatch: CREDENTIALS,
  XMinioStorageFull: ROOM,
};

/** Only the code is taken, since a store's message may repeat the request with its access key. */
export function refusalOf(status: number, { Code = '' }: Page, what: string, bucket: string): StoreError {
  const code = /^[A-Z][a-z]*([A-Z][a-z]+){0,9}$/.test(Code) ? Code : '';
  const known = Object.hasOwn(ADVICE, code) ? ADVICE[code] : undefined;
  const advice = known ?? (status >= 500 ? 'Check that the store is healthy and has room.' : '');
  const refusal = `the store refused ${what} in bucket ${bucket} with HTTP ${status}${code && ` ${code}`}`;
  return new StoreError(advice ? `${refusal}. ${advice}` : refusal, status >= 500 || status === 429);
}
