import { causeOf } from '../api/cause.js';
import { KubeClient } from '../clients/kube/client.js';
import { LIMITS } from '../clients/kube/limits.js';
import { isLoopback } from '../clients/kube/loopback.js';
import { ownConfig } from '../clients/kube/own-config.js';
import { InputError } from './input-error.js';
import { printWarning } from './output.js';

export interface KubeOptions {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

interface Management {
  kube: KubeClient;
  namespace: string;
  /** Which cluster this is. A pod's service account has no context. */
  target: { context?: string; server: string };
}

type Work<T> = (management: Management) => Promise<T>;

/** Finds the management cluster as kubectl does. */
export function connectManagement(options: KubeOptions): Management {
  if (options.namespace === '') throw new InputError('--namespace is empty');
  try {
    const { access, context, namespace } = ownConfig(options);
    const { server, 'insecure-skip-tls-verify': unverified } = access.cluster;
    if (!/^https?:\/\//.test(server) || !URL.canParse(server) || new URL(server).password)
      throw new Error("the kubeconfig's server must be a URL, with no password in it");
    // On loopback it is the person's own tunnel or `kubectl proxy`.
    if ((unverified || !server.startsWith('https:')) && !isLoopback(new URL(server).hostname))
      throw new Error(
        `the kubeconfig does not verify ${server}. Use https with certificate-authority-data, and not insecure-skip-tls-verify.`,
      );
    const kube = new KubeClient(access, LIMITS.management);
    kube.transport.serves = 'command';
    return { kube, namespace: options.namespace ?? namespace, target: { context, server } };
  } catch (error) {
    throw new InputError(causeOf(error));
  }
}

/** Does a command's work on the management cluster, and then closes the connection. */
export async function withManagement<T>(options: KubeOptions, work: Work<T>): Promise<T> {
  const management = connectManagement(options);
  try {
    return await work(management);
  } finally {
    management.kube.close();
  }
}

/** The same for a command that changes something. It names its target first, on standard error. */
export function withManagementToChange<T>(options: KubeOptions, work: Work<T>): Promise<T> {
  return withManagement(options, (management) => {
    const { context, server } = management.target;
    printWarning(`Using ${context === undefined ? "the pod's service account" : `context ${context}`} (${server})`);
    return work(management);
  });
}

/** An empty one, as from an unset variable, would mean every namespace. */
export function checkNamespace(namespace: string | undefined): void {
  if (namespace !== undefined && !/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(namespace))
    throw new InputError(`--namespace ${JSON.stringify(namespace)} is not the name of a namespace`);
}
