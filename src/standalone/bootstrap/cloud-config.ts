import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import type { KubeadmConfigSpec } from '../../api/kubeadm-config.js';
import { secretName } from '../../api/names.js';
import type { HostSpec } from '../../objects/host-spec.js';
import { yamlText } from './yaml-text.js';

/** One value of a Secret in the config's namespace. */
export interface SecretKey {
  name: string;
  key: string;
}

type CertificateFile = { path: string; source: SecretKey };

interface Boot {
  spec: HostSpec;
  clusterName: string;
  controlPlane: boolean;
  verb: 'init' | 'join';
  kubeadmConfiguration: string;
  /** Answers for every key of `secretsNeeded`. */
  read(source: SecretKey): Buffer;
}

const CONFIG_PATH = { init: '/run/kubeadm/kubeadm.yaml', join: '/run/kubeadm/kubeadm-join-config.yaml' };
const SUCCESS_FILE = '/run/cluster-api/bootstrap-success.complete';
const PARTITION_CODES = new Map(
  Object.entries({
    Linux: '83',
    LinuxSwap: '82',
    LinuxRAID: 'fd',
    LVM: '8e',
    Fat32: '0c',
    NTFS: '07',
    LinuxExtended: '85',
  }),
);

/** Characters that a YAML block cannot hold, or that some parsers take for a line break. */
const UNSAFE_IN_YAML = /[^\t\n -~\u00a0-\u2027\u202a-\ufefe\uff00-\ufffd]/;

export function secretsNeeded(spec: KubeadmConfigSpec, clusterName: string, controlPlane: boolean): SecretKey[] {
  return [
    { name: secretName(clusterName, 'ca'), key: 'tls.crt' },
    ...(controlPlane ? certificateFiles(spec, clusterName).map(({ source }) => source) : []),
    ...(spec.files ?? []).flatMap(({ contentFrom }) => contentFrom?.secret ?? []),
    ...(spec.users ?? []).flatMap(({ passwdFrom }) => passwdFrom?.secret ?? []),
  ];
}

function certificateFiles({ clusterConfiguration }: KubeadmConfigSpec, clusterName: string): CertificateFile[] {
  const within = (file: string): string =>
    posix.join(clusterConfiguration?.certificatesDir || '/etc/kubernetes/pki', file);
  const external = clusterConfiguration?.etcd?.external;
  const etcd = external
    ? ([
        ['etcd', external.caFile],
        ['apiserver-etcd-client', external.certFile, external.keyFile],
      ] as const)
    : ([['etcd', within('etcd/ca.crt'), within('etcd/ca.key')]] as const);
  const pairs = [
    ['ca', within('ca.crt'), within('ca.key')],
    ['proxy', within('front-proxy-ca.crt'), within('front-proxy-ca.key')],
    ['sa', within('sa.pub'), within('sa.key')],
    ...etcd,
  ] as const;
  return pairs.flatMap(([purpose, ...paths]) =>
    paths.map((path, index) => ({
      path,
      source: { name: secretName(clusterName, purpose), key: index === 0 ? 'tls.crt' : 'tls.key' },
    })),
  );
}

export function cloudConfig(boot: Boot): string {
  const { spec, verb, read } = boot;
  const verbosity = spec.verbosity === undefined ? '' : ` --v ${spec.verbosity}`;
  const kubeadm = `kubeadm ${verb} --config ${CONFIG_PATH[verb]}${verbosity} && echo success > ${SUCCESS_FILE}`;
  const document = {
    write_files: files(boot),
    bootcmd: spec.bootCommands,
    runcmd: [...(spec.preKubeadmCommands ?? []), kubeadm, ...(spec.postKubeadmCommands ?? [])],
    ntp: spec.ntp,
    users: spec.users?.map((user) => ({
      name: user.name,
      passwd: user.passwdFrom ? read(user.passwdFrom.secret).toString().trimEnd() : user.passwd,
      gecos: user.gecos,
      groups: user.groups,
      homedir: user.homeDir,
      inactive: user.inactive,
      lock_passwd: user.lockPassword,
      shell: user.shell,
      primary_group: user.primaryGroup,
      sudo: user.sudo,
      ssh_authorized_keys: user.sshAuthorizedKeys,
    })),
    ...disks(spec),
    mounts: spec.mounts,
  };
  return `## template: jinja\n#cloud-config\n${yamlText(document)}`;
}

function files({ spec, clusterName, controlPlane, verb, kubeadmConfiguration, read }: Boot): object[] {
  const ours = (path: string, content: string, permissions = '0640'): object => ({
    path,
    owner: 'root:root',
    permissions,
    content,
  });
  return [
    ...(controlPlane ? certificateFiles(spec, clusterName) : []).map(({ path, source }) =>
      ours(path, read(source).toString(), source.key === 'tls.key' ? '0600' : '0640'),
    ),
    ...(spec.files ?? []).map(({ path, owner, permissions, append, encoding, content = '', contentFrom }) => {
      const bytes = contentFrom ? read(contentFrom.secret) : Buffer.from(content);
      return { path, owner, permissions, append, ...encoded(bytes, encoding) };
    }),
    ours(CONFIG_PATH[verb], kubeadmConfiguration),
    ours(posix.join(posix.dirname(SUCCESS_FILE), 'placeholder'), 'Makes the folder for the success file.\n'),
  ];
}

function encoded(bytes: Buffer, encoding: string | undefined): { encoding?: string; content: string } {
  const text = bytes.toString();
  if (encoding?.endsWith('base64') || (isUtf8(bytes) && !UNSAFE_IN_YAML.test(text))) return { encoding, content: text };
  return { encoding: encoding ? 'gzip+base64' : 'base64', content: bytes.toString('base64') };
}

function disks({ diskSetup: { partitions, filesystems } = {} }: HostSpec): object {
  const tables = partitions?.map(({ device, tableType, layout, diskLayout, overwrite }) => {
    const shares = diskLayout?.map(({ percentage, partitionType: type }) =>
      type ? [percentage, PARTITION_CODES.get(type) ?? type] : percentage,
    );
    return [device, { table_type: tableType, layout: shares ?? layout, overwrite }];
  });
  return {
    disk_setup: tables && Object.fromEntries(tables),
    fs_setup: filesystems?.map(({ replaceFS, extraOpts, ...same }) => ({
      ...same,
      replace_fs: replaceFS,
      extra_opts: extraOpts,
    })),
  };
}
