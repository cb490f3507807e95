import { isatty } from 'node:tty';
import { z } from 'zod';
import { type Access, type Exec, entryOf } from '../access.js';
import { Misconfigured } from '../misconfigured.js';

const GROUP = 'client.authentication.k8s.io';
/** Time for a person to log in through a browser. A plugin that hangs must not hold a worker for ever. */
const LOGIN_DEADLINE_MS = 10 * 60_000;
/** The requests that follow a failed login share its failure, and do not each prompt again. */
const FAILURE_STANDS_MS = 5_000;
const MAX_OUTPUT_LENGTH = 1024 * 1024;

const ExecCredential = z.object({
  apiVersion: z.string().optional(),
  status: z
    .object({
      token: z.string(),
      clientCertificateData: z.string(),
      clientKeyData: z.string(),
      expirationTimestamp: z.string(),
    })
    .partial(),
});

interface Issued {
  token?: string;
  cert?: string;
  key?: string;
  expiresAt: number;
}

/** A kubeconfig's `exec`. One run serves every request until its credential expires or is refused. */
export class ExecPlugin {
  private last: { outcome: Promise<Issued>; until: number; issued?: Issued } | undefined;
  private running: AbortController | undefined;

  constructor(
    private readonly exec: Exec,
    private readonly cluster: Access['cluster'],
  ) {}

  credential(ca: string | undefined): Promise<Issued> {
    if (!this.last || this.last.until <= Date.now()) {
      const run = { outcome: this.run(ca), until: Infinity };
      run.outcome.then(
        (issued) => Object.assign(run, { issued, until: issued.expiresAt }),
        () => Object.assign(run, { until: Date.now() + FAILURE_STANDS_MS }),
      );
      this.last = run;
    }
    return this.last.outcome;
  }

  /** Another request may have replaced the refused credential already. */
  drop(wasRefused: (issued: Issued) => boolean): void {
    if (this.last?.issued && wasRefused(this.last.issued)) this.last = undefined;
  }

  close(): void {
    this.running?.abort();
  }

  private async run(ca: string | undefined): Promise<Issued> {
    const { command, args = [], env = [], installHint, interactiveMode, provideClusterInfo } = this.exec;
    const apiVersion = this.exec.apiVersion || `${GROUP}/v1beta1`;
    const plugin = `the credential plugin ${command}`;
    const interactive = interactiveMode !== 'Never' && isatty(0);
    if (interactiveMode === 'Always' && !interactive)
      throw new Misconfigured(`${plugin} needs a terminal, and standard input is none`);
    const spec = { cluster: provideClusterInfo ? clusterInfo(this.cluster, ca) : undefined, interactive };

    const running = new AbortController();
    this.running = running;
    const { execa } = await import('execa');
    const result = await execa(command, args, {
      env: {
        ...Object.fromEntries(env.map(({ name, value }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
      },
      stdin: interactive ? 'inherit' : 'ignore',
      stderr: 'inherit',
      maxBuffer: MAX_OUTPUT_LENGTH,
      timeout: LOGIN_DEADLINE_MS,
      cancelSignal: running.signal,
      reject: false,
    });
    // execa's own messages quote the arguments and the output.
    if (result.code === 'ENOENT')
      throw new Misconfigured(`${plugin} was not found${installHint ? `. ${installHint}` : ''}`);
    if (result.timedOut) throw new Error(`${plugin} did not finish within ${LOGIN_DEADLINE_MS / 60_000} min`);
    if (result.failed)
      throw new Error(`${plugin} failed with ${result.code ?? result.signal ?? `exit code ${result.exitCode}`}`);
    return issuedIn(result.stdout, apiVersion, plugin);
  }
}

function clusterInfo(cluster: Access['cluster'], ca: string | undefined): object {
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'] || undefined,
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'] || undefined,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'proxy-url': cluster['proxy-url'] || undefined,
    'disable-compression': cluster['disable-compression'] || undefined,
    config: cluster.extensions?.find(({ name }) => name === `${GROUP}/exec`)?.extension ?? null,
  };
}

function issuedIn(output: string, wanted: string, plugin: string): Issued {
  let printed: unknown;
  try {
    printed = JSON.parse(output);
  } catch {
    throw new Error(`${plugin} did not print JSON`);
  }
  const { apiVersion = wanted, status } = entryOf(ExecCredential, printed, `${plugin} printed no ExecCredential`);
  if (apiVersion !== wanted)
    throw new Error(`${plugin} answered in ${apiVersion}, but the kubeconfig asks for ${wanted}`);
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = status;
  if (!cert !== !key || !(token || cert))
    throw new Error(`${plugin} gave neither a token nor a certificate with its key`);
  const expiresAt = expirationTimestamp ? Date.parse(expirationTimestamp) : Infinity;
  if (Number.isNaN(expiresAt)) throw new Error(`${plugin} gave an expirationTimestamp that is no time`);
  return { token, cert: cert || undefined, key: key || undefined, expiresAt };
}
