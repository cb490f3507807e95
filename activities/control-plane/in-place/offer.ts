// What an extension's patches amount to. No error quotes one.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { causeOf } from '../../../src/api/cause.js';
import { merged } from '../../../src/control-plane/forecast/edits.js';
import { canonical, isRecord, same } from '../../../src/objects/compare.js';
import { withJsonPatch } from '../../../src/objects/json-patch.js';
import type { Change } from './request.js';

const Patch = z.object({ patchType: z.string().optional(), patch: z.string().nullish() }).nullish();
const Offer = z.object({ machinePatch: Patch, bootstrapConfigPatch: Patch, infrastructureMachinePatch: Patch });
const Operations = z.array(z.object({ path: z.string() }));

/** Whether the patches turn all three current specs into the desired ones. One that cannot be applied is no refusal. */
export function coversAll({ current, desired }: Change, response: unknown): boolean {
  const offer = Offer.safeParse(response).data;
  if (!offer) throw new Error('its response is not that of CanUpdateMachine');
  const after = (part: keyof Change['current']): unknown => {
    try {
      const object = patched(JSON.parse(JSON.stringify(current[part])), offer[`${part}Patch`]);
      return isRecord(object) ? object.spec : undefined;
    } catch (error) {
      throw new Error(`its ${part}Patch cannot be applied: ${causeOf(error)}`);
    }
  };
  const [machine, config, host] = [after('machine'), after('bootstrapConfig'), after('infrastructureMachine')];
  // The rest of a Machine's spec changes without a rollout, or never.
  const rolled = (spec: unknown): unknown => isRecord(spec) && [spec.version, spec.failureDomain];
  return (
    same(rolled(machine), rolled(desired.machine.spec)) &&
    same(canonical(config, ['taints']), canonical(desired.bootstrapConfig.spec, ['taints'])) &&
    isDeepStrictEqual(host, desired.infrastructureMachine.spec)
  );
}

function patched(object: unknown, one: z.infer<typeof Patch>): unknown {
  if (!one?.patch) return object;
  if (one.patchType === 'JSONPatch') return withJsonPatch(object, decoded(one.patch));
  if (one.patchType === 'JSONMergePatch') return merged(object, decoded(one.patch) ?? {});
  throw new Error('its patchType is unknown');
}

function decoded(patch: string): unknown {
  try {
    return JSON.parse(Buffer.from(patch, 'base64').toString());
  } catch {
    throw new Error('it is not JSON');
  }
}

export function touchesSpec(response: unknown): boolean {
  const offer = Offer.safeParse(response).data;
  return !offer || Object.values(offer).some((one) => one?.patch && mayChangeSpec(one.patch));
}

function mayChangeSpec(encoded: string): boolean {
  try {
    const patch = decoded(encoded);
    if (isRecord(patch)) return 'spec' in patch;
    return Operations.parse(patch ?? []).some(({ path }) => /^$|^\/spec(\/|$)/.test(path));
  } catch {
    return true;
  }
}
