// A marked secret in every place where a user can put one, and the search for them.

const MARK = 'zq7marked';

/** It names its place, so that a leak says where it came from. */
export const marked = (place: string) => `${MARK}${place}`;

/** The two ends of the mark's base64 depend on what surrounds it, at each of three alignments. */
const ENCODED = [0, 1, 2].map((shift) => btoa(`${'.'.repeat(shift)}${MARK}`).slice(shift * 2, 12));

/** Each mark in the text, plain or in base64, with a little of what surrounds it. */
export function leaksIn(text: string, others: string[] = []) {
  return [MARK, ...ENCODED, ...others].flatMap((needle) => {
    const at = text.indexOf(needle);
    return at < 0 ? [] : [text.slice(Math.max(0, at - 80), at + 60)];
  });
}

const args = (place: string) => [
  { name: 'oidc-client-secret', value: marked(`${place}secretarg`) },
  { name: 'harmless-name', value: marked(`${place}arg`) },
];
const component = (place: string) => ({
  extraArgs: args(place),
  extraEnvs: [{ name: 'HTTPS_PROXY', value: `http://me:${marked(`${place}env`)}@proxy.test` }],
});

/** What hosts of any kind are given. */
export const hostSecrets = (place: string) => ({
  files: [
    { path: '/etc/plain', content: `first line\npassword=${marked(`${place}file`)}\n` },
    { path: '/etc/encoded', encoding: 'base64', content: btoa(marked(`${place}encodedfile`)) },
  ],
  users: [{ name: 'admin', passwd: marked(`${place}passwd`), sshAuthorizedKeys: [marked(`${place}sshkey`)] }],
  bootCommands: [`echo ${marked(`${place}boot`)}`],
  preKubeadmCommands: [`login --password ${marked(`${place}pre`)}`],
  postKubeadmCommands: [`echo ${marked(`${place}post`)}`],
  mounts: [['//files.test/share', '/mnt', 'cifs', `password=${marked(`${place}mount`)}`]],
  diskSetup: { filesystems: [{ device: '/dev/sdb', filesystem: 'ext4', extraOpts: [marked(`${place}disk`)] }] },
  joinConfiguration: {
    nodeRegistration: { kubeletExtraArgs: args(`${place}kubelet`) },
    discovery: { bootstrapToken: { token: `${place.slice(0, 6).padEnd(6, '0')}.${marked('join000')}` } },
  },
});

export const kubeadmSecrets = () => ({
  ...hostSecrets('server'),
  clusterConfiguration: {
    encryptionAlgorithm: 'ECDSA-P256',
    apiServer: component('apiserver'),
    controllerManager: component('manager'),
    scheduler: component('scheduler'),
    etcd: { local: component('etcd') },
  },
  initConfiguration: {
    bootstrapTokens: [{ token: `init00.${marked('init000')}`, description: marked('tokennote') }],
    // Not a field of Cluster API's, so it is passed through.
    certificateKey: marked('certificatekey'),
  },
});

const rke2Component = (place: string) => ({
  extraArgs: [`harmless-name=${marked(`${place}arg`)}`],
  extraEnv: { TOKEN: marked(`${place}env`) },
});

export const rke2Secrets = () => ({
  files: [{ path: '/etc/plain', content: marked('rke2file') }],
  preRKE2Commands: [`echo ${marked('rke2pre')}`],
  postRKE2Commands: [`echo ${marked('rke2post')}`],
  agentConfig: {
    kubelet: rke2Component('rke2kubelet'),
    kubeProxy: rke2Component('rke2proxy'),
    additionalUserData: { data: { chpasswd: marked('rke2userdata') } },
  },
  privateRegistriesConfig: { mirrors: { hub: { endpoint: [`https://me:${marked('rke2mirror')}@mirror.test`] } } },
  serverConfig: {
    kubeAPIServer: rke2Component('rke2apiserver'),
    etcd: { customConfig: rke2Component('rke2etcd') },
  },
});

/** The copies that tools keep of what they applied. */
export const copies = () => ({
  'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({ password: marked('lastapplied') }),
  'objectset.rio.cattle.io/applied': btoa(marked('fleet')),
  'controlplane.cluster.x-k8s.io/kubeadm-cluster-configuration': JSON.stringify({ value: marked('oldmachine') }),
});

/** The stamps, tickets and digests among the annotations and messages of live objects. Each would confirm a guess. */
export function hashesOf(text: string) {
  const words = text.match(/(?<![\w-])(?:[0-9a-f]{64}|[0-9a-f]{32}|[0-9a-f]{12}|[0-9a-f]{8})(?![\w-])/g) ?? [];
  // An audit trail names a control plane by the start of its UID.
  return [...new Set(words)].filter((word) => !text.includes(`"uid":"${word}-`));
}
