// What an extension is shown of a Machine. It may hold secrets, and goes nowhere else.
import type { KubeObject } from '../../../src/api/meta.js';
import { refOf } from '../../../src/api/objects.js';
import type { ProviderObject } from '../../../src/api/provider.js';
import { KubeError } from '../../../src/clients/kube/kube.js';
import { isAdmissionDenial } from '../../../src/clients/kube/unquote.js';
import { hostPatch } from '../../../src/control-plane/machines/in-place/host-patch.js';
import type { Replica } from '../../../src/control-plane/model/model.js';
import { isRecord } from '../../../src/objects/compare.js';
import { type StepContext, unredacted } from '../context.js';

type Shown = KubeObject & { spec?: unknown };
type Objects = Record<'machine' | 'bootstrapConfig' | 'infrastructureMachine', Shown>;

export interface Change {
  current: Objects;
  desired: Objects;
}

function partsOf(context: StepContext, replica: Replica): Record<'config' | 'host' | 'template', ProviderObject> {
  const [config, host, template] = [replica.config, replica.host, context.plan.state.template].map((one) =>
    unredacted<ProviderObject>(context, one),
  );
  if (!config || !host || !template) throw new Error(`the host of ${replica.name}, or the template, was not read`);
  return { config, host, template };
}

/** The two sides differ only where the control plane's spec asks for it. */
export function statedChange(context: StepContext, replica: Replica): Change {
  const { distro, upToDate } = context.plan.state;
  const [{ machine }, { config, host, template }] = [replica, partsOf(context, replica)];
  const wanted = distro.resolveSpec(context.plane);
  const join = wanted.bootstrapSpec('join');
  const { shownToExtensions = (spec: object): unknown => spec } = distro;
  const current = {
    machine: shown(machine, machine.spec),
    bootstrapConfig: shown(config, shownToExtensions(config.spec ?? {}, join)),
    infrastructureMachine: shown(host, host.spec),
  };
  const desired = { ...current };
  if (wanted.machineDifferences(machine).some(({ field }) => field === 'spec.version'))
    desired.machine = shown(machine, { ...machine.spec, version: wanted.version });
  // An update writes the whole spec, and the first Machine's may differ from it although it is current.
  if (distro.updatedSpec || wanted.bootstrapDifferences(config).length > 0)
    desired.bootstrapConfig = shown(config, shownToExtensions(join, join));
  if (upToDate.get(replica)?.changed.some((field) => field.startsWith('spec.machineTemplate.')))
    desired.infrastructureMachine = shown(host, overlaid(host.spec, template.spec?.template?.spec));
  return { current, desired };
}

/**
 * With the host as a dry run of the update's own patch leaves it, so that defaults cancel out. Undefined where the
 * provider refuses that patch.
 */
export async function admittedChange(context: StepContext, replica: Replica): Promise<Change | undefined> {
  const { state } = context.plan;
  const [{ management }, { host, template }] = [context.ports, partsOf(context, replica)];
  const { current, desired } = statedChange(context, replica);
  const patch = hostPatch(state, host, template, (object) => unredacted(context, object));
  if (!patch.spec) return { current, desired };
  const resource = await management.resolve(replica.machine.spec.infrastructureRef);
  if (!resource) throw new Error(`${host.kind} is not installed`);
  const after = async (spec?: object): Promise<Shown> => {
    const options = { fieldManager: state.distro.fieldManager, dryRun: true };
    return shown(host, (await management.patch(resource, refOf(host), { ...patch, spec }, options)).spec);
  };
  try {
    return {
      current: { ...current, infrastructureMachine: await after() },
      desired: { ...desired, infrastructureMachine: await after(patch.spec) },
    };
  } catch (error) {
    // A role that lacks the verb is no reason to wipe a host.
    if (error instanceof KubeError && (error.status === 422 || isAdmissionDenial(error.message))) return undefined;
    throw error;
  }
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
