import type { Machine } from '../../../api/machine.js';
import { annotationOf, hasAnnotation } from '../../../api/objects.js';
import { recordOf } from '../../../api/records.js';
import { type RKE2Config, RKE2ConfigSpec } from '../../../api/rke2-config.js';
import { type RKE2ControlPlane, ServerConfig } from '../../../api/rke2-control-plane.js';
import { canonical, digest, type FieldChange, isRecord, memoize, valueChanges } from '../../../objects/compare.js';
import { withPrefix } from '../../../objects/versions.js';
import { Rke2Annotation } from './names.js';

type Spec = RKE2ControlPlane['spec'];

export const CONFIG_FIELDS = Object.keys(RKE2ConfigSpec.shape);

/** Upstream stores these when they are false. It leaves out any other false or zero. */
const KEPT_WHEN_FALSE = ['gzipUserData', 'enabled', 'disableAutomaticSnapshots'];
/** In these maps the keys are the user's, and an entry with an empty value still says something. */
const MAPS = ['nodeAnnotations', 'extraEnv', 'extraMounts', 'data', 'mirrors', 'rewrite', 'configs'];

const TURTLES_FILES = [
  '/etc/rancher/agent/connect-info-config.json',
  '/etc/rancher/agent/config.yaml',
  '/opt/system-agent-install.sh',
];
export const TURTLES_COMMAND = digest('sh /opt/system-agent-install.sh');

/** The spec of a Machine's RKE2Config, which is the same for the first Machine and the later ones. */
export function configSpec(spec: Spec): RKE2ConfigSpec {
  return Object.fromEntries(Object.entries(spec).filter(([key]) => CONFIG_FIELDS.includes(key)));
}

/** One spelling for a subtree, whether a person wrote it or upstream's controller stored it. */
export function comparable(value: unknown): unknown {
  return canonical(withoutZeroes(value, ''));
}

function withoutZeroes(value: unknown, key: string): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutZeroes(item, ''));
  if (!isRecord(value)) return value === 0 || (value === false && !KEPT_WHEN_FALSE.includes(key)) ? undefined : value;
  const entry = (name: string): unknown =>
    MAPS.includes(key) ? (comparable(value[name]) ?? true) : withoutZeroes(value[name], name);
  return Object.fromEntries(Object.keys(value).map((name) => [name, entry(name)]));
}

export const comparableConfig = memoize((spec: RKE2ConfigSpec): { value: unknown } => {
  const format = spec.agentConfig?.format === 'cloud-config' ? undefined : spec.agentConfig?.format;
  return { value: comparable({ ...spec, agentConfig: { ...spec.agentConfig, format } }) };
});

/** Rancher Turtles adds its agent to every config, by a webhook. */
function withoutTurtles(spec: RKE2ConfigSpec): RKE2ConfigSpec {
  return {
    ...spec,
    files: spec.files?.filter(({ path }) => !TURTLES_FILES.includes(path)),
    postRKE2Commands: spec.postRKE2Commands?.filter((command) => digest(command) !== TURTLES_COMMAND),
  };
}

export function configDifferences(wanted: RKE2ConfigSpec, config: RKE2Config): FieldChange[] {
  const read = (spec: RKE2ConfigSpec): unknown =>
    comparableConfig(hasAnnotation(config, Rke2Annotation.turtlesAgent) ? withoutTurtles(spec) : spec).value;
  return valueChanges(read(wanted), read(config.spec ?? {}), 'spec');
}

/** Undefined when the Machine has no record, or one that cannot be read. */
export const serverConfigOf = memoize((machine: Machine): ServerConfig | undefined => {
  const recorded = recordOf(machine, Rke2Annotation.serverConfig, ServerConfig.nullable());
  return recorded === null ? {} : recorded;
});

export function manifestsOf({ manifestsConfigMapReference: reference }: Spec): string {
  return reference?.name ? `${reference.namespace ?? ''}/${reference.name}` : '';
}

function versionOf(machine: Machine): string {
  const made = withPrefix(machine.spec.version ?? '');
  // Old releases of upstream gave a Machine the version without its RKE2 revision, which its kubelet still has.
  const running = machine.status?.nodeInfo?.kubeletVersion;
  return running?.startsWith(`${made}+`) ? running : made;
}

export function asMadeFor(plane: RKE2ControlPlane, machine: Machine, config: RKE2Config): RKE2ControlPlane {
  const own = Object.entries(plane.spec).filter(([key]) => !CONFIG_FIELDS.includes(key));
  const { spec = {} } = config;
  const made = hasAnnotation(config, Rke2Annotation.turtlesAgent) ? withoutTurtles(spec) : spec;
  return { ...plane, spec: { ...Object.fromEntries(own), ...made, version: versionOf(machine) } as Spec };
}

/** As upstream has it, a record that is missing counts as a match, and one that is garbled does not. */
export function machineDifferences(spec: Spec, machine: Machine): FieldChange[] {
  const version = versionOf(machine);
  const server = serverConfigOf(machine);
  const garbled = !server && hasAnnotation(machine, Rke2Annotation.serverConfig);
  const manifests = annotationOf(machine, Rke2Annotation.manifests) ?? manifestsOf(spec);
  return [
    ...(version === spec.version || version === spec.version.split('+')[0]
      ? []
      : [{ field: 'spec.version', from: version, to: spec.version }]),
    ...(server ? valueChanges(comparable(spec.serverConfig), comparable(server), 'spec.serverConfig') : []),
    ...(garbled ? [{ field: 'spec.serverConfig', to: comparable(spec.serverConfig) }] : []),
    ...valueChanges(manifestsOf(spec), manifests, 'spec.manifestsConfigMapReference'),
  ];
}
