import { hasAnnotation } from '../api/objects.js';
import type { Replica } from '../observe/observation.js';
import { poweredOff } from '../plan/infrastructure.js';
import type { Situation } from '../plan/situation.js';

/** Why the infrastructure reports its host as down. That of a Machine which has been released is meant to go. */
export function hostOutage({ distro }: Situation, replica: Replica): string | undefined {
  return replica.deleting && !hasAnnotation(replica.machine, distro.hook) ? undefined : poweredOff(replica);
}
