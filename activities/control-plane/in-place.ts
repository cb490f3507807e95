import { z } from 'zod';
import { causeOf } from '../../src/api/cause.js';
import { canUpdateHandlers, type ExtensionConfig } from '../../src/api/extension-config.js';
import type { KubeObject } from '../../src/api/meta.js';
import { Annotation } from '../../src/api/names.js';
import { refOf } from '../../src/api/objects.js';
import type { ProviderObject } from '../../src/api/provider.js';
import type { InPlaceAnswer } from '../../src/api/records.js';
import { callExtension } from '../../src/clients/kube/extension.js';
import { inPlaceUpdaters, questionOf } from '../../src/control-plane/machines/in-place.js';
import type { Housekeeping, Replica } from '../../src/control-plane/model/model.js';
import { isRecord, same } from '../../src/objects/compare.js';
import { type StepContext, unredacted } from './context.js';

type Shown = KubeObject & { spec?: unknown };
type Objects = Record<'machine' | 'bootstrapConfig' | 'infrastructureMachine', Shown>;

interface Change {
  current: Objects;
  desired: Objects;
}

const Patch = z.object({ patch: z.string().optional() }).optional();
const Offer = z.object({ machinePatch: Patch, bootstrapConfigPatch: Patch, infrastructureMachinePatch: Patch });
const Operations = z.array(z.object({ path: z.string() }));

/** Records on the control plane which extensions would make any part of the change in place. */
export async function askExtensions(context: StepContext, { machines = [] }: Housekeeping): Promise<void> {
  const s = context.plan.state;
  const changes = machines.map((replica) => changeOf(context, replica));
  const offeredBy: string[] = [];
  for (const seen of inPlaceUpdaters(s)) {
    const extension = unredacted<ExtensionConfig>(context, seen) ?? seen;
    const { name } = extension.metadata;
    const offers = await Promise.all(changes.map((change) => isOffered(extension, change))).catch((error: unknown) => {
      throw new Error(`ExtensionConfig ${name} gave no answer: ${causeOf(error)}`);
    });
    if (offers.includes(true)) offeredBy.push(name);
  }
  const answer: InPlaceAnswer = { ...questionOf(s), offeredBy };
  const patch = { metadata: { annotations: { [Annotation.inPlaceAnswer]: JSON.stringify(answer) } } };
  const { controlPlanes, fieldManager } = s.distro;
  await context.ports.management.patch(controlPlanes, refOf(context.plane), patch, { fieldManager });
}

/**
 * Upstream replaces a Machine unless the patches cover the whole change. To judge that here could wipe a host over a
 * default that a webhook fills in, so any patch to a spec counts.
 */
async function isOffered(extension: ExtensionConfig, change: Change): Promise<boolean> {
  // As when a template is only renamed. Upstream needs no patch to keep the host then.
  if (same(change.current, change.desired)) return true;
  for (const handler of canUpdateHandlers(extension)) {
    const offer = Offer.safeParse(await callExtension(extension, handler, change));
    if (!offer.success || Object.values(offer.data).some((one) => one?.patch && mayChangeSpec(one.patch))) return true;
  }
  return false;
}

/** Of a JSON patch or a merge patch, in base64. */
function mayChangeSpec(encoded: string): boolean {
  try {
    const patch: unknown = JSON.parse(Buffer.from(encoded, 'base64').toString());
    if (isRecord(patch)) return 'spec' in patch;
    return Operations.parse(patch ?? []).some(({ path }) => /^$|^\/spec(\/|$)/.test(path));
  } catch {
    return true;
  }
}

/** The two sides differ only where the control plane's spec asks for it. */
function changeOf(context: StepContext, replica: Replica): Change {
  const { distro, upToDate, template: seenTemplate } = context.plan.state;
  const [config, host, template] = [replica.config, replica.host, seenTemplate].map((one) =>
    unredacted<ProviderObject>(context, one),
  );
  if (!config || !host || !template) throw new Error(`the host of ${replica.name}, or the template, was not read`);
  const { machine } = replica;
  const wanted = distro.resolveSpec(context.plane);
  const { shownToExtensions = (spec: object): unknown => spec } = distro;
  const current = {
    machine: shown(machine, machine.spec),
    bootstrapConfig: shown(config, shownToExtensions(config.spec ?? {})),
    infrastructureMachine: shown(host, host.spec),
  };
  const desired = { ...current };
  if (wanted.machineDifferences(machine).some(({ field }) => field === 'spec.version'))
    desired.machine = shown(machine, { ...machine.spec, version: wanted.version });
  if (wanted.bootstrapDifferences(config).length > 0)
    desired.bootstrapConfig = shown(config, shownToExtensions(wanted.bootstrapSpec('join')));
  if (upToDate.get(replica)?.changed.some((field) => field.startsWith('spec.machineTemplate.')))
    desired.infrastructureMachine = shown(host, overlaid(host.spec, template.spec?.template?.spec));
  return { current, desired };
}

function shown({ apiVersion, kind, metadata }: KubeObject, spec: unknown): Shown {
  const { namespace, name, labels, annotations } = metadata;
  return { apiVersion, kind, metadata: { namespace, name, labels, annotations }, spec: spec ?? {} };
}

/** A host keeps what its provider has filled in, such as its ID and the defaults. */
function overlaid(present: unknown, wanted: unknown): unknown {
  if (Array.isArray(present) && Array.isArray(wanted) && present.length === wanted.length)
    return wanted.map((item, i) => overlaid(present[i], item));
  if (!isRecord(present) || !isRecord(wanted)) return wanted ?? present;
  const changed = Object.entries(wanted).map(([key, value]) => [key, overlaid(present[key], value)]);
  return { ...present, ...Object.fromEntries(changed) };
}
