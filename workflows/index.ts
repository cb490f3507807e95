export { controlPlane } from './control-plane.js';
