import { readFileSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';
import { causeOf } from '../../../api/cause.js';
import type { Access } from '../access.js';
import { Misconfigured } from '../misconfigured.js';
import { authProvider } from './auth-provider.js';
import { ExecPlugin } from './exec-plugin.js';

/** What one request shows and trusts. Certificates and keys are in PEM. */
export interface Login {
  tls: { ca?: string; cert?: string; key?: string };
  headers: OutgoingHttpHeaders;
}

/** A kubeconfig's credentials, in client-go's order of precedence. Files are read for each request, since they rotate. */
export class Credentials {
  private readonly plugin: ExecPlugin | undefined;
  private readonly providerToken: (() => Promise<string | undefined>) | undefined;
  private fileToken: string | undefined;

  constructor(private readonly access: Access) {
    const { exec, 'auth-provider': provider } = access.user;
    this.plugin = exec && new ExecPlugin(exec, access.cluster);
    this.providerToken = provider && authProvider(provider);
  }

  async current(): Promise<Login> {
    const { cluster, user } = this.access;
    const headers = impersonation(user);
    // Nothing secret goes out in the clear. `kubectl proxy` adds its own credentials.
    if (!/^https:/i.test(cluster.server)) return { tls: {}, headers };

    const ca = pemOf(cluster, 'certificate-authority');
    const [cert, key] = [pemOf(user, 'client-certificate'), pemOf(user, 'client-key')];
    const token = this.ownToken();
    const basic = user.username && Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64');
    const issued = token || basic || cert ? undefined : await this.plugin?.credential(ca);
    const bearer = token || issued?.token || (basic ? undefined : await this.providerToken?.());
    if (bearer || basic) headers.authorization = bearer ? `Bearer ${bearer}` : `Basic ${basic}`;
    return { tls: { ca, cert: cert ?? issued?.cert, key: issued?.key ?? key }, headers };
  }

  /** After a 401. A plugin's credential may have been revoked before it expired. */
  drop({ tls, headers }: Login): void {
    this.plugin?.drop(({ token, cert }) => (token ? headers.authorization === `Bearer ${token}` : cert === tls.cert));
  }

  close(): void {
    this.plugin?.close();
  }

  /** While the file is being replaced, the token that it last held is used. */
  private ownToken(): string | undefined {
    const { token, tokenFile } = this.access.user;
    if (!tokenFile) return token?.trim();
    let fault = 'it is empty';
    try {
      this.fileToken = readFileSync(tokenFile, 'utf8').trim() || this.fileToken;
    } catch (error) {
      fault = causeOf(error);
    }
    const usable = this.fileToken || token?.trim();
    if (!usable) throw new Misconfigured(`cannot read the kubeconfig's tokenFile ${tokenFile}: ${fault}`);
    return usable;
  }
}

export function pemOf<Key extends string>(
  entry: Partial<Record<NoInfer<Key | `${Key}-data`>, string>>,
  key: Key,
): string | undefined {
  const [data, path]: (string | undefined)[] = [entry[`${key}-data`], entry[key]];
  if (data) return Buffer.from(data, 'base64').toString();
  try {
    return path ? readFileSync(path, 'utf8') : undefined;
  } catch (error) {
    throw new Error(`cannot read the kubeconfig's ${key}: ${causeOf(error)}`);
  }
}

function impersonation(user: Access['user']): OutgoingHttpHeaders {
  if (!user.as) return {};
  // Node sends a header's characters as single bytes, and the server reads UTF-8.
  const bytes = (value: string): string => Buffer.from(value).toString('latin1');
  const escaped = (key: string): string => encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
  const extras = Object.entries(user['as-user-extra'] ?? {});
  const lists: [string, string[]][] = [
    ['user', [user.as]],
    ['uid', user['as-uid'] ? [user['as-uid']] : []],
    ['group', user['as-groups'] ?? []],
    ...extras.map(([key, values]): [string, string[]] => [`extra-${escaped(key)}`, values]),
  ];
  return Object.fromEntries(
    lists.filter(([, values]) => values.length > 0).map(([name, values]) => [`impersonate-${name}`, values.map(bytes)]),
  );
}
