import { z } from 'zod';

const text = z.string().optional();

/** A kubeconfig's `cluster`. */
export const ClusterEntry = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': z.boolean().optional(),
  'tls-server-name': text,
  'proxy-url': text,
  'disable-compression': z.boolean().optional(),
  extensions: z.array(z.object({ name: text, extension: z.unknown().optional() })).optional(),
});

const Exec = z.object({
  apiVersion: text,
  command: z.string().min(1),
  args: z.array(z.coerce.string()).optional(),
  env: z.array(z.object({ name: z.string().min(1), value: z.coerce.string().default('') })).optional(),
  installHint: text,
  provideClusterInfo: z.boolean().optional(),
  interactiveMode: z.enum(['Never', 'IfAvailable', 'Always', '']).optional(),
});
export type Exec = z.infer<typeof Exec>;

/** The part of a kubeconfig's `user` that needs nothing outside the kubeconfig. */
export const InlineUser = z.object({
  'client-certificate-data': text,
  'client-key-data': text,
  token: text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': z.array(z.string()).optional(),
  'as-user-extra': z.record(z.string(), z.array(z.string())).optional(),
});

export const UserEntry = InlineUser.extend({
  'client-certificate': text,
  'client-key': text,
  tokenFile: text,
  exec: Exec.optional(),
  'auth-provider': z.object({ name: z.string(), config: z.record(z.string(), z.unknown()).optional() }).optional(),
});

/** How to reach one API server, and as whom, in a kubeconfig's own keys. Paths are absolute. */
export interface Access {
  cluster: z.infer<typeof ClusterEntry> & { server: string };
  user: z.infer<typeof UserEntry>;
}

/** Reads a part of a kubeconfig, in which null stands for a key that is left out. An error names the key and no value. */
export function entryOf<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const parsed = schema.safeParse(JSON.parse(JSON.stringify(value ?? {}), (_, part) => part ?? undefined));
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new Error(`${[what, issue?.path.join('.')].filter(Boolean).join(', at ')}: ${issue?.message}`);
}

/** Without a user the other keys would be left out, and the request would have more rights than was meant. */
export function checkImpersonation(user: Access['user'], what: string): void {
  if (!user.as && (user['as-uid'] || user['as-groups']?.length || Object.keys(user['as-user-extra'] ?? {}).length))
    throw new Error(`${what} has as-uid, as-groups or as-user-extra, which need a user name in "as"`);
}
