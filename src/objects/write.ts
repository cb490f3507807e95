import type { KubeObject } from '../api/meta.js';

/** A patch or a delete is conditional on the object being as it was observed. */
export type Write =
  | { verb: 'create' | 'delete'; object: KubeObject }
  | { verb: 'patch'; object: KubeObject; patch: { metadata?: object; [key: string]: unknown }; strategic?: boolean };
