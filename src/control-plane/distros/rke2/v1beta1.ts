import { error, takeAt, valueAt } from '../../model/fields.js';
import type { Conversion, ConversionContext } from '../../model/model.js';
import { convert, MACHINE_TEMPLATE_MOVES, REFERENCE, REFERENCE_DETAILS } from '../conversion.js';

const OLD_REFERENCE = 'spec.infrastructureRef';
const OLD_VERSION = 'spec.agentConfig.version';

/** Reshapes a v1beta1 control plane, in place, to what the API server would serve as v1beta2. */
export function fromV1beta1(plane: object, { template }: ConversionContext = {}): Conversion {
  // Older releases of the provider took these from where they first were. A template needs neither.
  const isOnly = (old: string, current: string): boolean =>
    !template && valueAt(plane, old) !== undefined && valueAt(plane, current) === undefined;
  const [reference, version] = [isOnly(OLD_REFERENCE, REFERENCE), isOnly(OLD_VERSION, 'spec.version')];
  if (version) takeAt(plane, OLD_VERSION);

  const conversion = convert(plane, {
    moves: MACHINE_TEMPLATE_MOVES,
    later: ['spec.machineTemplate.spec'],
    dropped: [['spec.nodeDrainTimeout', "the machine template's own timeout is used"]],
    // The v1beta1 schema asks for this copy of the machine template's reference, and nothing reads it.
    redundant: [...REFERENCE_DETAILS, OLD_REFERENCE],
  });
  const repeat = `is missing. The RKE2 provider no longer reads ${OLD_REFERENCE}: repeat it under spec.machineTemplate`;
  return {
    ...conversion,
    remarks: [
      ...conversion.remarks,
      ...(reference ? [error(REFERENCE, repeat)] : []),
      ...(version ? [error('spec.version', `is missing. Move ${OLD_VERSION} there`)] : []),
    ],
    explained: reference ? ['spec.machineTemplate'] : [],
    successor: (field) =>
      field === OLD_REFERENCE
        ? 'is a field of v1beta1. In v1beta2 it is spec.machineTemplate.spec.infrastructureRef, with apiGroup for apiVersion'
        : conversion.successor(field),
  };
}
