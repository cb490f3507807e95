export { controlPlane } from './control-plane.js';
export { localCluster, localMachine } from './local.js';
