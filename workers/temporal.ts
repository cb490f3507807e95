export interface TemporalTarget {
  connection: { address: string; tls?: boolean; apiKey?: string };
  namespace: string;
}
