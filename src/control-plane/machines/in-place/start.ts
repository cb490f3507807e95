// The writes that hand a Machine to core, which then calls the extension.
import { Annotation } from '../../../api/names.js';
import { annotationOf, hasAnnotation } from '../../../api/objects.js';
import type { ProviderObject } from '../../../api/provider.js';
import type { InPlaceUpdate } from '../../../api/records.js';
import { mergePatchTo } from '../../../objects/json-patch.js';
import type { Write } from '../../../objects/write.js';
import type { MachineSpec } from '../../model/allowed-spec.js';
import { hasCaBundle } from '../../model/ca.js';
import { pendingHooksOf, UPDATE_HOOK } from '../../model/in-place.js';
import type { ControlPlaneState, Replica, ResolvedSpec } from '../../model/model.js';
import { hostPatch } from './host-patch.js';

interface Plain {
  unredacted(object: ProviderObject): ProviderObject | undefined;
  desired(): ResolvedSpec;
}

/**
 * The config goes first, with the record. From then on the objects hold all of the spec that the extension was asked
 * about, whatever becomes of the control plane's. The Machine is last, and gets both marks at once.
 */
export function startWrites(s: ControlPlaneState, replica: Replica, spec: MachineSpec, plain: Plain): Write[] {
  const { name, machine, update } = replica;
  const [config, host, template] = [replica.config, replica.host, spec.template].map(
    (object) => object && plain.unredacted(object),
  );
  if (!config || !host) throw new Error(`the bootstrap config or the host of ${name} is missing`);
  const { stamp, templateRef, desired } = spec;
  const record: InPlaceUpdate = update?.record ?? {
    stamp,
    template: templateRef,
    fromVersion: machine.spec.version ?? desired.version,
    version: desired.version,
  };
  const marks = {
    [Annotation.updateInProgress]: '',
    [Annotation.stamp]: stamp,
    [Annotation.inPlaceUpdate]: JSON.stringify(record),
  };
  const writes: Write[] = [];
  const write = (object: ProviderObject, annotations: object, changed: unknown): void => {
    writes.push({ verb: 'patch', object, patch: { metadata: { annotations }, spec: changed }, needsFreshReads: true });
  };

  if (!update) {
    const join = plain.desired().bootstrapSpec('join');
    const wanted = (hasCaBundle(s) && s.distro.caBundle?.joinSpec(join)) || join;
    write(config, marks, mergePatchTo(s.distro.updatedSpec?.(config.spec ?? {}, wanted), config.spec));
  }
  if (!hasAnnotation(host, Annotation.updateInProgress) || annotationOf(host, Annotation.stamp) !== stamp) {
    const { metadata, spec: changed } = hostPatch(s, host, template, plain.unredacted);
    write(host, { ...metadata.annotations, [Annotation.stamp]: stamp }, changed);
  }
  const hooks = [...pendingHooksOf(machine), UPDATE_HOOK].sort().join();
  write(machine, { ...marks, [Annotation.pendingHooks]: hooks }, { version: record.version });
  return writes;
}
