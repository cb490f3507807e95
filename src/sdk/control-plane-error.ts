import type { Standing } from '../api/temporal/standing.js';

export class ControlPlaneError extends Error {
  override name = 'ControlPlaneError';

  constructor(
    /**
     * - `NotRunning`: it has no workflow just now. The watcher starts one that is missing or has failed.
     * - `Gone`: its workflow has ended, because it was deleted or handed back.
     * - `Ambiguous`: several workflows run under its name.
     * - `Blocked`: it needs a person.
     * - `Timeout`: it did not settle in time.
     * - `Refused`: a hold or a resume failed.
     */
    readonly code: 'NotRunning' | 'Gone' | 'Ambiguous' | 'Blocked' | 'Timeout' | 'Refused',
    message: string,
    /** The last that was seen of it. */
    readonly standing?: Standing,
  ) {
    super(message);
  }
}
