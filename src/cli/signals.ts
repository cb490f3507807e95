import { constants } from 'node:os';

const exitBy = (name: NodeJS.Signals): never => process.exit(128 + constants.signals[name]);

/** A container's first process is not ended by a signal that it has no handler for, so it gets one. */
export function exitOnSignalsAsProcessOne(): void {
  if (process.pid === 1) for (const name of ['SIGINT', 'SIGTERM']) process.on(name, exitBy);
}

/** From now on, these signals call the listener and do not end the process. */
export function handleSignals(names: NodeJS.Signals[], listener: () => void): void {
  for (const name of names) process.on(name, listener).off(name, exitBy);
}
