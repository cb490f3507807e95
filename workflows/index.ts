export { backup } from './backup.js';
export { controlPlaneTask } from './control-plane/task.js';
export { controlPlane } from './control-plane/workflow.js';
export { joinGuard } from './join-guard.js';
export { localCluster, localMachine } from './local.js';
export { restore } from './restore.js';
export { rolloutPolicy } from './rollout-policy.js';
export { bootstrap, cluster, health, machine, pool } from './standalone.js';
