// What a new template changes in a running host's object.
import type { KubeObject } from '../../../api/meta.js';
import { Annotation } from '../../../api/names.js';
import { refersTo } from '../../../api/objects.js';
import type { ProviderObject } from '../../../api/provider.js';
import { groupOf } from '../../../api/resource.js';
import { isRecord } from '../../../objects/compare.js';
import { type Fields, specOwnership } from '../../../objects/managed-fields.js';
import type { ControlPlaneState } from '../../model/model.js';
import { templateOf } from '../../model/up-to-date.js';

type Values = Record<string, unknown>;

export interface HostPatch {
  metadata: { annotations: Record<string, string> };
  spec?: Values;
}

/** The host and the template are as they were read. A template never changes, so a host that came from it only gets the mark. */
export function hostPatch(
  { management, distro }: ControlPlaneState,
  host: ProviderObject,
  template: ProviderObject | undefined,
  unredacted: (object: KubeObject) => ProviderObject | undefined,
): HostPatch {
  const [mark, source] = [{ [Annotation.updateInProgress]: '' }, templateOf(host)];
  if (!template || refersTo(source, template)) return { metadata: { annotations: mark } };
  const seen = management.find((object) => refersTo(source, object));
  const earlier = seen && unredacted(seen)?.spec?.template?.spec;
  const annotations = {
    ...mark,
    [Annotation.clonedFromName]: template.metadata.name,
    [Annotation.clonedFromGroupKind]: `${template.kind}.${groupOf(template)}`,
  };
  const owners = { earlier, ...specOwnership(host, distro.fieldManager) };
  return { metadata: { annotations }, spec: changes(host.spec ?? {}, template.spec?.template?.spec ?? {}, owners) };
}

/**
 * A field that the new template lacks leaves if the earlier template had it, or if only the control plane's field manager
 * owns it, as under upstream's server-side apply. What the provider has filled in stays.
 */
function changes(
  present: Values,
  wanted: Values,
  { earlier, ours, theirs }: { earlier?: unknown; ours?: Fields; theirs?: Fields },
): Values {
  const patch = { ...wanted };
  // A map that is owned as a whole lists no fields.
  const isWhole = ours !== undefined && Object.keys(ours).length === 0;
  for (const [key, value] of Object.entries(present)) {
    const owners = {
      earlier: isRecord(earlier) ? earlier[key] : undefined,
      ours: isWhole ? ours : ours?.[`f:${key}`],
      theirs: theirs?.[`f:${key}`],
    };
    const [stated, isOurs] = [wanted[key], owners.earlier !== undefined || (owners.ours && !owners.theirs)];
    if (isRecord(value) && isRecord(stated)) patch[key] = changes(value, stated, owners);
    else if (stated !== undefined) continue;
    else if (isRecord(value)) {
      const inner = changes(value, {}, owners);
      if (isOurs && Object.keys(value).every((name) => inner[name] === null)) patch[key] = null;
      else if (Object.keys(inner).length > 0) patch[key] = inner;
    } else if (isOurs) patch[key] = null;
  }
  return patch;
}
