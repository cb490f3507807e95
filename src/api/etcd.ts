import { z } from 'zod';
import { Count } from './meta.js';

/** A uint64 in decimal. It does not fit a JavaScript number. */
const MemberId = z.string('expected a decimal member ID, in quotes').regex(/^\d{1,20}$/);

/** Of one member's database, in bytes. Each is absent where it could not be read. */
export const DatabaseSize = z.object({
  /** Of the file, which is what the quota limits. Only a defragmentation shrinks it. */
  dbSize: Count.optional(),
  /** Without the pages that compactions have freed. */
  dbSizeInUse: Count.optional(),
  dbSizeQuota: Count.optional(),
});
export type DatabaseSize = z.infer<typeof DatabaseSize>;

export const Member = z.object({
  id: MemberId,
  /** Empty until the member has started once. */
  name: z.string().optional(),
  peerURLs: z.array(z.string()).optional(),
  isLearner: z.boolean().optional(),
  alarms: z.array(z.string()).optional(),
  /** `unhealthy` failed its probe; `unknown` was unreachable. */
  health: z.enum(['healthy', 'unhealthy', 'unknown']),
  /** Whether its peers report it as connected; absent where they report nothing. */
  connected: z.boolean().optional(),
  ...DatabaseSize.shape,
});
export type Member = z.infer<typeof Member>;

export const EtcdReport = z.object({
  leaderId: MemberId.nullish(),
  /** Of the keys. Each write and each deletion raises it. */
  revision: Count.optional(),
  members: z.array(Member),
});
export type EtcdReport = z.infer<typeof EtcdReport>;
