export type { Saga } from '../api/decision.js';
export type { Pacing, Standing, State, Tolerance } from '../api/standing.js';
export { type Address, type Target, taskQueueOf } from './address.js';
export { ControlPlaneClient, type SettleOptions } from './control-plane-client.js';
export { ControlPlaneError } from './control-plane-error.js';
