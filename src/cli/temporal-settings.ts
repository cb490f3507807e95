import { isIPv6 } from 'node:net';
import { loadClientConfigProfile, toClientOptions } from '@temporalio/envconfig';
import type { TemporalTarget } from '../../workers/temporal.js';
import { causeOf } from '../api/cause.js';
import { isLoopback } from '../clients/kube/loopback.js';
import { InputError } from './input-error.js';
import { checkTls } from './tls-settings.js';

export interface TemporalOptions {
  temporalAddress?: string;
  temporalNamespace?: string;
}

/** Flags, then the TEMPORAL_ variables, then the profile in temporal.toml, as Temporal's own tools read them. */
export function temporalTarget({ temporalAddress, temporalNamespace }: TemporalOptions): TemporalTarget {
  // A template leaves a variable empty to mean unset, and an empty API key would turn TLS on.
  const variables = Object.entries(process.env).flatMap(([name, value]) => (value ? [[name, value]] : []));
  try {
    const profile = loadClientConfigProfile({ overrideEnvVars: Object.fromEntries(variables) });
    if (!profile.tls?.clientCert !== !profile.tls?.clientKey)
      throw new Error('a client certificate and its key have to be given together');
    const { apiKey, grpcMeta: metadata } = profile;
    const { tls } = toClientOptions(profile).connectionOptions;
    const address = temporalAddress ?? profile.address ?? '127.0.0.1:7233';
    checkAddress(address);
    if (typeof tls === 'object' && tls) {
      const text = (pem?: Uint8Array): string | undefined => pem && Buffer.from(pem).toString();
      const { serverRootCACertificate: ca, clientCertPair: pair } = tls;
      checkTls({ ca: text(ca), cert: text(pair?.crt), key: text(pair?.key) });
    }
    // gRPC would refuse it on every call, and quote it.
    if (apiKey && /[^ -~]/.test(apiKey))
      throw new Error('the API key holds a line break, or another character that a header cannot');
    if (apiKey && !tls && !isLoopback(address))
      throw new Error(`the API key would go to ${address} in the clear. Leave TLS on, or unset the key`);
    const namespace = temporalNamespace ?? profile.namespace ?? 'default';
    if (!namespace) throw new Error('the namespace is empty');
    return { connection: { address, tls, apiKey, metadata }, namespace };
  } catch (error) {
    // A TOML error goes on to quote the file.
    throw new InputError(`cannot read Temporal's settings: ${causeOf((error as Error).message.split('\n')[0])}`);
  }
}

function checkAddress(address: string): void {
  const url = `grpc://${isIPv6(address) ? `[${address}]` : address}`;
  if (!address || /[\s/@?#]/.test(address) || !URL.canParse(url))
    throw new Error(`the address ${JSON.stringify(address)} is not HOST or HOST:PORT`);
}
