import type { ControlPlane } from '../../api/control-plane.js';
import { TemplateMetadata } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { groupOf } from '../../api/resource.js';
import { count } from '../../documents/limits.js';
import { isRecord, memoize } from '../../objects/compare.js';
import { nameTemplateFault } from '../../objects/naming.js';
import { isVersion, minorOf } from '../../objects/versions.js';
import { DISTROS } from '../distros/distros.js';
import { error, isWithin, type Remark, setAt, takeAt, unknownKeys, valueAt, warning } from '../model/fields.js';
import type { Distro } from '../model/model.js';
import type { Manifest } from './objects.js';
import { fromIssue, mistyped, SOPS, unfilled } from './types.js';

const TESTED = ['v1.33', 'v1.34'];
/** A control plane with a hundred files and a hundred flags has about 1,000. */
export const MAX_VALUES = 50_000;
const PATCH = 'If this is a patch, pipe `kubectl kustomize FOLDER` in, with - as the file';
export const UNKNOWN = 'is not a field that Quorate knows. Check its spelling, its indentation and the API version';

/** What a template leaves to its Cluster and ClusterClass. */
function placeholders({ versionSuffix, gatesReadiness }: Distro): Record<string, unknown> {
  return {
    'spec.version': `${TESTED[0]}.0${versionSuffix}`,
    'spec.replicas': 3,
    'spec.machineTemplate.spec.infrastructureRef': { apiGroup: 'a', kind: 'A', name: 'a' },
    ...(gatesReadiness && { 'spec.machineTemplate.spec.readinessGates': [] }),
  };
}

export function isTemplate(kind: string): boolean {
  return kind.endsWith('Template');
}

/** The distribution that serves a kind of control plane, or of its templates. */
export function distroFor(kind: string): Distro | undefined {
  return DISTROS.find(({ controlPlanes }) => controlPlanes.kind === kind.replace(/Template$/, ''));
}

export function notServed(field: string, kind: string): Remark {
  const served = DISTROS.map(({ controlPlanes }) => controlPlanes.kind).join(' and ');
  return error(field, `Quorate does not serve ${kind}. It serves ${served}`);
}

/** The handover annotation belongs on the control plane alone. */
export function pausesMachines(object: unknown, metadata: string): Remark[] {
  const annotations = valueAt(object, `${metadata}.annotations`);
  if (!isRecord(annotations) || !(Annotation.paused in annotations)) return [];
  const advice = 'would be copied to the Machines and pause them. Put it on the control plane object alone';
  return [error(`${metadata}.annotations`, `${Annotation.paused} ${advice}`)];
}

/** Checks a control plane, or a template as the control plane that a Cluster's `topology` would make of it. */
export function checkPlane(manifest: Manifest, topology: { version?: unknown; replicas?: unknown } = {}): Remark[] {
  const distro = distroFor(manifest.kind);
  if (!distro) return [notServed('kind', manifest.kind)];
  const { apiVersion, kind } = distro.controlPlanes;
  const older = Object.entries(distro.olderVersions).map(([name, convert]) => ({
    apiVersion: `${groupOf(distro.controlPlanes)}/${name}`,
    convert,
  }));
  const readable = [{ apiVersion, convert: undefined }, ...older];
  const version = readable.find((candidate) => candidate.apiVersion === manifest.apiVersion);
  if (!version) {
    const edit = manifest.apiVersion.includes('/v1alpha')
      ? '. Upstream no longer serves this one, so convert the object'
      : '';
    return [error('apiVersion', `expected ${readable.map((each) => each.apiVersion).join(' or ')}${edit}`)];
  }

  if (valuesIn(manifest.body) > MAX_VALUES)
    return [error(undefined, `holds more than the limit of ${count(MAX_VALUES)} values for one control plane`)];
  if (manifest.body.sops) return [error(undefined, SOPS)];

  const { status: _, ...written } = manifest.body;
  const plane = structuredClone(written);
  Object.assign(plane, { apiVersion, kind });
  const template = isTemplate(manifest.kind);
  // From v1beta2 on a template may be empty.
  if (template && !version.convert) plane.spec ??= { template: {} };
  const envelope = [
    ...unknownFields(plane, '', ['apiVersion', 'kind', 'metadata', 'spec']),
    ...(template ? unwrap(plane) : []),
  ];
  const conversion = version.convert?.(plane, { template });
  const { remarks = [], explained = [], asWritten = (field: string): string => field } = conversion ?? {};
  // What could not be converted is absent now, which is no second fault.
  const reported = new Set([...remarks.map(({ field }) => field), ...explained]);
  const found = [...(template ? complete(distro, plane, topology) : []), ...checkSpec(distro, plane)]
    .map((remark) => (version.convert ? remark : outdated(distro, remark)))
    .map((remark) => ({ ...remark, field: remark.field && asWritten(remark.field) }))
    .filter(({ field }) => !reported.has(field));
  const placed = [...remarks, ...found].map((remark) =>
    template ? { ...remark, field: remark.field?.replace(/^spec\b/, 'spec.template.spec') } : remark,
  );
  const name = manifest.name && unfilled(manifest.name);
  return [
    ...(name ? [error('metadata.name', name)] : []),
    ...[...envelope, ...placed].map((remark) => {
      const cause = remark.field && unfilled(valueAt(written, remark.field));
      return cause && remark.severity === 'error' ? { ...remark, message: cause } : remark;
    }),
  ];
}

export function valuesIn(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 1;
  return (Array.isArray(value) ? value : Object.values(value)).reduce((sum: number, item) => sum + valuesIn(item), 1);
}

const conversionsOf = memoize((distro: Distro) => Object.values(distro.olderVersions).map((convert) => convert({})));

/** Says what became of a field that an object kept when its `apiVersion` was raised. */
function outdated(distro: Distro, remark: Remark): Remark {
  const successors = conversionsOf(distro).map(({ successor }) => successor(remark.field ?? ''));
  return { ...remark, message: successors.find(Boolean) ?? remark.message };
}

function unknownFields(object: unknown, prefix: string, known: string[]): Remark[] {
  const keys = isRecord(object) ? Object.keys(object) : [];
  return keys.filter((key) => !known.includes(key)).map((key) => error(`${prefix}${key}`, UNKNOWN));
}

function unwrap(plane: Record<string, unknown>): Remark[] {
  const template = valueAt(plane, 'spec.template');
  const remarks = [
    ...(isRecord(template) ? [] : [error('spec.template', 'expected an object')]),
    ...unknownFields(plane.spec, 'spec.', ['template']),
    ...unknownFields(template, 'spec.template.', ['metadata', 'spec']),
    ...unknownFields(valueAt(template, 'metadata'), 'spec.template.metadata.', Object.keys(TemplateMetadata.shape)),
  ];
  plane.spec = valueAt(template, 'spec') ?? {};
  return remarks;
}

function complete(distro: Distro, plane: object, topology: { version?: unknown; replicas?: unknown }): Remark[] {
  const misplaced = Object.keys(placeholders(distro)).filter((field) => takeAt(plane, field) !== undefined);
  for (const [field, value] of Object.entries(placeholders(distro)))
    setAt(plane, field, valueAt({ spec: topology }, field) ?? value);
  const why = 'in a template: the Cluster or its ClusterClass sets it';
  return misplaced.map((field) =>
    distro.lenientTemplates ? warning(field, `has no effect ${why}`) : error(field, `has no place ${why}`),
  );
}

function checkSpec(distro: Distro, object: Record<string, unknown>): Remark[] {
  const { schema } = distro.controlPlanes;
  const { spec } = (schema as unknown as typeof ControlPlane).shape;
  const own = Object.entries(isRecord(object.spec) ? object.spec : {}).filter(
    ([key]) => !distro.bootstrapFields.includes(key),
  );
  const unknown = unknownKeys(spec, Object.fromEntries(own), 'spec').map((field) => error(field, UNKNOWN));
  const issues = schema.safeParse(object, {
    error: ({ input }) => (input === undefined ? 'is missing' : undefined),
    reportInput: true,
  }).error?.issues;
  if (issues) {
    const isPatch = ['spec.version', 'spec.machineTemplate'].every((field) => valueAt(object, field) === undefined);
    const asPatch = (remark: Remark): Remark =>
      isPatch && remark.field === 'spec.version' ? error(remark.field, `is missing. ${PATCH}`) : remark;
    return [...unknown, ...issues.map(fromIssue).map(asPatch)];
  }

  const plane = object as ControlPlane;
  const desired = distro.resolveSpec(plane);
  const naming = nameTemplateFault({ desired, cluster: { metadata: { name: 'cluster' } } });
  const unsupported = desired.unsupported.map(fromSentence);
  const isOfVersion = ({ field }: Remark): boolean => field === 'spec.version';
  const remarks = [
    ...unknown,
    ...[...desired.invalid, ...(naming ? [naming] : [])].map(fromSentence),
    ...unsupported
      .filter((remark) => !isOfVersion(remark) && !unknown.some(({ field }) => isWithin(remark.field, field)))
      .map(({ field, message }) => error(field, `${message} is not supported`.trim())),
    ...pausesMachines(plane, 'spec.machineTemplate.metadata'),
    ...untested(desired.version, unsupported.find(isOfVersion)?.message),
    ...distro.admission(plane),
  ];
  // The type of an unknown field is unknown too.
  const named = new Set(remarks.map(({ field }) => field));
  const isNamed = ({ field = '' }: Remark): boolean =>
    [...field.matchAll(/[.[]|$/g)].some(({ index }) => named.has(field.slice(0, index)));
  return [...remarks, ...mistyped(object.spec, 'spec').filter((remark) => !isNamed(remark))];
}

/** The planner's sentences start with their field. */
function fromSentence(sentence: string): Remark {
  const [, field, message = sentence] = sentence.match(/^(spec\S*) ?(.*)$/s) ?? [];
  return error(field, message);
}

function untested(version: string, unsupportedRange: string | undefined): Remark[] {
  if (!isVersion(version) || TESTED.map(minorOf).includes(minorOf(version))) return [];
  const limit = unsupportedRange ? `. Quorate refuses a takeover and starts no rollout ${unsupportedRange}` : '';
  return [warning('spec.version', `${version} is outside the tested range, ${TESTED.join(' to ')}${limit}`)];
}
