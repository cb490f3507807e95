/** What the task queue of `quorate run` starts with. */
export function serviceName({ standalone, all }: { standalone?: boolean; all?: boolean }): string {
  return standalone ? 'quorate-standalone' : all ? 'quorate-all' : 'quorate';
}

/** The UID of `kube-system` tells a management cluster from others that share a Temporal namespace. */
export function taskQueueName(service: string, kubeSystemUid: string, namespace?: string): string {
  return `${service}@${kubeSystemUid.slice(0, 13)}${namespace ? `/${namespace}` : ''}`;
}
