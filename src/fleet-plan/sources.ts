import type { ControlPlane } from '../api/control-plane.js';
import type { RolloutPolicy } from '../api/rollout-policy.js';
import type { Snapshot } from '../api/snapshot.js';
import type { Reader } from '../clients/kube/kube.js';
import type { Files } from './files.js';

/** What every object of one plan is judged by. */
export interface Sources {
  /** It makes each read once. */
  kube: Reader;
  files: Files;
  policies: { before: RolloutPolicy[]; after: RolloutPolicy[]; error?: string };
  /** The only read that reaches a workload cluster. */
  presentOf(plane: ControlPlane): Promise<Snapshot>;
  now: number;
}
