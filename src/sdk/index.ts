export type { Pacing, Saga, Standing, State, Tolerance } from '../api/temporal/standing.js';
export { type Address, type Target, taskQueueOf } from './address.js';
export { ControlPlaneClient, type SettleOptions } from './control-plane-client.js';
export { ControlPlaneError } from './control-plane-error.js';
