import { continueAsNew } from '@temporalio/workflow';
import type { EntityRef } from '../src/api/temporal/messages.js';
import type { Memory, RoleName } from '../src/api/temporal/standalone.js';
import { reconcile } from './engine/reconcile.js';
import { temporalEngine } from './engine/temporal.js';

export const cluster = (ref: EntityRef, memory?: Memory): Promise<void> => run('cluster', ref, memory);
export const machine = (ref: EntityRef, memory?: Memory): Promise<void> => run('machine', ref, memory);
export const bootstrap = (ref: EntityRef, memory?: Memory): Promise<void> => run('bootstrap', ref, memory);
export const health = (ref: EntityRef, memory?: Memory): Promise<void> => run('health', ref, memory);
export const pool = (ref: EntityRef, memory?: Memory): Promise<void> => run('pool', ref, memory);

async function run(role: RoleName, ref: EntityRef, carried?: Memory): Promise<void> {
  const memory = await reconcile(temporalEngine(), role, ref, carried);
  if (memory) await continueAsNew(ref, memory);
}
