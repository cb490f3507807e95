import { z } from 'zod';

/** A uint64 in decimal. It does not fit a JavaScript number. */
const MemberId = z.string('expected a decimal member ID, in quotes').regex(/^\d{1,20}$/);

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
});
export type Member = z.infer<typeof Member>;

export const EtcdReport = z.object({ leaderId: MemberId.nullish(), members: z.array(Member) });
export type EtcdReport = z.infer<typeof EtcdReport>;
