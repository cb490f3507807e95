import { convert, MACHINE_TEMPLATE_MOVES, REFERENCE_DETAILS } from '../conversion.js';
import type { Conversion } from '../distro.js';

/** Reshapes a v1beta1 control plane, in place, to what the API server would serve as v1beta2. */
export function fromV1beta1(plane: object): Conversion {
  return convert(plane, {
    moves: MACHINE_TEMPLATE_MOVES,
    later: ['spec.machineTemplate.spec'],
    dropped: [['spec.nodeDrainTimeout', 'spec.machineTemplate.nodeDrainTimeout is used']],
    // The v1beta1 schema asks for this copy of the machine template's reference, and nothing reads it.
    redundant: [...REFERENCE_DETAILS, 'spec.infrastructureRef'],
  });
}
