// What Quorate's own bootstrap role can render.
import { z } from 'zod';
import { contradictions, KubeadmConfigSpec } from '../api/kubeadm-config.js';
import { Label } from '../api/names.js';

const Text = z.string().optional();
const Flag = z.boolean().optional();
const Texts = z.array(z.string());
const { files, users, ...rest } = KubeadmConfigSpec.shape;

const Partition = z.strictObject({
  device: z.string(),
  layout: Flag,
  overwrite: Flag,
  tableType: Text,
  diskLayout: z.array(z.strictObject({ percentage: z.int(), partitionType: Text })).optional(),
});

const Filesystem = z.strictObject({
  device: z.string(),
  filesystem: z.string(),
  label: Text,
  partition: Text,
  overwrite: Flag,
  replaceFS: Text,
  extraOpts: Texts.optional(),
});

const User = users.unwrap().element.extend({
  gecos: Text,
  groups: Text,
  homeDir: Text,
  inactive: Flag,
  shell: Text,
  primaryGroup: Text,
  lockPassword: Flag,
  sudo: Text,
  sshAuthorizedKeys: Texts.optional(),
});

/** Every field that becomes cloud-config. kubeadm's own sections pass through, unknown keys included. */
const HostSpec = z.strictObject({
  ...rest,
  files: z.array(files.unwrap().element.strict()).optional(),
  users: z.array(User.strict()).optional(),
  ntp: z.strictObject({ enabled: Flag, servers: Texts.optional() }).optional(),
  mounts: z.array(Texts).optional(),
  diskSetup: z
    .strictObject({ partitions: z.array(Partition).optional(), filesystems: z.array(Filesystem).optional() })
    .optional(),
});
export type HostSpec = z.infer<typeof HostSpec>;

/** kubeadm's fields that come from elsewhere. Upstream's CRD refuses them; ours keeps unknown keys. */
const DERIVED = {
  clusterName: "the Cluster's name",
  kubernetesVersion: "the Machine's spec.version",
  networking: "the Cluster's spec.clusterNetwork",
};

/** Why a spec, which stands at the field `at`, cannot be rendered: field by field, and without its values. */
export function refusalsOf(spec: KubeadmConfigSpec, role: 'init' | 'join' | 'worker', at = 'spec'): string[] {
  const field = (...path: PropertyKey[]): string => z.core.toDotPath([...at.split('.'), ...path]);
  const misfits = (HostSpec.safeParse(spec).error?.issues ?? []).flatMap((issue) =>
    issue.code === 'unrecognized_keys'
      ? issue.keys.map((key) => `${field(...issue.path, key)} is not supported`)
      : [`${field(...issue.path)}: ${issue.message}`],
  );
  const sources = [
    ...(spec.files ?? []).map(({ contentFrom }, index) => [contentFrom, field('files', index, 'contentFrom')] as const),
    ...(spec.users ?? []).map(({ passwdFrom }, index) => [passwdFrom, field('users', index, 'passwdFrom')] as const),
  ];
  const rules: [broken: unknown, sentence: string][] = [
    [spec.format === 'ignition', `${at}.format ignition is not supported`],
    [
      spec.joinConfiguration?.discovery?.file?.kubeConfig,
      `${at}.joinConfiguration.discovery.file.kubeConfig is not supported`,
    ],
    [
      role === 'worker' && spec.joinConfiguration?.controlPlane,
      `${at}.joinConfiguration.controlPlane is set, but the Machine lacks the label ${Label.controlPlane}`,
    ],
    // A join reads none of these, so they hold up no repair.
    ...Object.entries(DERIVED).map(([name, source]): [unknown, string] => [
      role === 'init' && spec.clusterConfiguration?.[name],
      `${at}.clusterConfiguration.${name} is not supported, since ${source} is used`,
    ]),
    ...(spec.files ?? []).map((file, index): [unknown, string] => [
      file.contentFormat === 'Template',
      `${field('files', index)}.contentFormat Template is not supported`,
    ]),
    ...sources.map(([source, path]): [unknown, string] => [
      source?.secret.namespace,
      `${path}.secret.namespace is not supported: keep the Secret in the config's own namespace`,
    ]),
  ];
  return [
    ...misfits,
    ...rules.filter(([broken]) => broken).map(([, sentence]) => sentence),
    ...contradictions(spec).map(([path, message]) => `${at}.${path} ${message}`),
  ];
}
