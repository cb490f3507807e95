import { UPDATER_MODES } from '../world/updater.js';
import type { Event } from './stage.js';

/** What becomes of the extension that updates Machines in place. */
export const UPDATES: Event[] = [
  [
    /^install an extension( whose failures are ignored)?$/,
    ({ world }, ignored) => world.updater.install(ignored ? 'Ignore' : 'Fail'),
  ],
  [
    new RegExp(`^let the extension (${UPDATER_MODES.join('|')})$`),
    ({ world }, mode) => Object.assign(world.updater, { mode }),
  ],
  [/^let the extension decline (\S+)$/, ({ world }, name) => world.updater.declined.add(name)],
];
