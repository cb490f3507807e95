import type { KubeObject } from '../src/api/meta.js';
import type { callExtension } from '../src/clients/kube/extension.js';
import type { Kube } from '../src/clients/kube/kube.js';
import type { Workloads } from '../src/clients/workload/workload.js';

/** The world as activities see it. They take no clock and no randomness from anywhere else. */
export interface Ports {
  management: Kube;
  workloads: Workloads;
  /** Milliseconds since the epoch. */
  now(): number;
  sleep(ms: number): Promise<void>;
  /** Unguessable text of the given length, drawn from the alphabet. */
  randomText(alphabet: string, length: number): string;
  /** Aborted when the calling activity is cancelled, or its worker stops. */
  cancellation?(): AbortSignal;
  /** In place of the call over HTTPS. */
  callExtension?: typeof callExtension;
  /** Whether workflows may set Quorate's search attributes. */
  isSearchable?(): boolean;
  /** Leaves a Kubernetes Event on the object, if it can. It returns at once, and never fails. */
  announce?(object: KubeObject, notice: Notice): void;
}

export interface Notice {
  type?: 'Normal' | 'Warning';
  reason: string;
  message: string;
  /** What makes two notices with one reason the same, for ten minutes. Without it, each is news. */
  identity?: string;
}
