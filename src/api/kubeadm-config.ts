import { z } from 'zod';
import { Taint } from './core.js';
import { Condition, Count, KubeObject, TemplateMetadata } from './meta.js';
import { namespaced } from './resource.js';

// Every object in the spec keeps unknown keys, because bootstrap subtrees are copied and compared whole.

const Texts = z.array(z.string());
const Args = z.array(z.looseObject({ name: z.string(), value: z.string() }));
const Image = { imageRepository: z.string().optional(), imageTag: z.string().optional() };
const Component = z.looseObject({ extraArgs: Args.optional() });
const ApiEndpoint = z.looseObject({ advertiseAddress: z.string().optional(), bindPort: z.int().optional() });
const SecretSource = z.looseObject({ secret: z.looseObject({ name: z.string(), key: z.string() }) });

export const KeyAlgorithm = z.enum(['RSA-2048', 'RSA-3072', 'RSA-4096', 'ECDSA-P256', 'ECDSA-P384']);
export type KeyAlgorithm = z.infer<typeof KeyAlgorithm>;

export const ClusterConfiguration = z.looseObject({
  apiServer: Component.extend({ certSANs: Texts.optional() }).optional(),
  controllerManager: Component.optional(),
  scheduler: Component.optional(),
  etcd: z
    .looseObject({
      local: Component.extend(Image).optional(),
      external: z
        .looseObject({ endpoints: Texts, caFile: z.string(), certFile: z.string(), keyFile: z.string() })
        .optional(),
    })
    .optional(),
  dns: z.looseObject(Image).optional(),
  controlPlaneEndpoint: z.string().optional(),
  certificatesDir: z.string().optional(),
  imageRepository: z.string().optional(),
  featureGates: z.record(z.string(), z.boolean()).optional(),
  certificateValidityPeriodDays: z.int().min(1).optional(),
  caCertificateValidityPeriodDays: z.int().min(1).optional(),
  encryptionAlgorithm: KeyAlgorithm.optional(),
});
export type ClusterConfiguration = z.infer<typeof ClusterConfiguration>;

const NodeConfiguration = z.looseObject({
  nodeRegistration: z
    .looseObject({ name: z.string(), taints: z.array(Taint), kubeletExtraArgs: Args, imagePullPolicy: z.string() })
    .partial()
    .optional(),
  skipPhases: Texts.optional(),
  patches: z.looseObject({ directory: z.string().optional() }).optional(),
  timeouts: z.record(z.string(), Count).optional(),
});

export const InitConfiguration = NodeConfiguration.extend({
  localAPIEndpoint: ApiEndpoint.optional(),
  bootstrapTokens: z.array(z.looseObject({ token: z.string(), ttlSeconds: Count.optional() })).optional(),
});
export type InitConfiguration = z.infer<typeof InitConfiguration>;

export const JoinConfiguration = NodeConfiguration.extend({
  caCertPath: z.string().optional(),
  controlPlane: z.looseObject({ localAPIEndpoint: ApiEndpoint.optional() }).optional(),
  discovery: z
    .looseObject({
      bootstrapToken: z
        .looseObject({
          token: z.string().optional(),
          apiServerEndpoint: z.string().optional(),
          caCertHashes: Texts.optional(),
          unsafeSkipCAVerification: z.boolean().optional(),
        })
        .optional(),
      file: z.looseObject({ kubeConfigPath: z.string() }).optional(),
      tlsBootstrapToken: z.string().optional(),
    })
    .optional(),
});
export type JoinConfiguration = z.infer<typeof JoinConfiguration>;

const HostFile = z.looseObject({
  path: z.string(),
  owner: z.string().optional(),
  permissions: z.string().optional(),
  encoding: z.enum(['base64', 'gzip', 'gzip+base64']).optional(),
  append: z.boolean().optional(),
  content: z.string().optional(),
  contentFrom: SecretSource.optional(),
  contentFormat: z.enum(['Raw', 'Template']).optional(),
});

export const KubeadmConfigSpec = z.looseObject({
  format: z.enum(['cloud-config', 'ignition']).optional(),
  clusterConfiguration: ClusterConfiguration.optional(),
  initConfiguration: InitConfiguration.optional(),
  joinConfiguration: JoinConfiguration.optional(),
  files: z.array(HostFile).optional(),
  users: z
    .array(z.looseObject({ name: z.string(), passwd: z.string().optional(), passwdFrom: SecretSource.optional() }))
    .optional(),
  bootCommands: Texts.optional(),
  preKubeadmCommands: Texts.optional(),
  postKubeadmCommands: Texts.optional(),
  verbosity: z.int().optional(),
});
export type KubeadmConfigSpec = z.infer<typeof KubeadmConfigSpec>;

export const KubeadmConfig = KubeObject.extend({
  spec: KubeadmConfigSpec.optional(),
  status: z
    .object({
      observedGeneration: Count.optional(),
      initialization: z.object({ dataSecretCreated: z.boolean().optional() }).optional(),
      dataSecretName: z.string().optional(),
      conditions: z.array(Condition).optional(),
    })
    .optional(),
});
export type KubeadmConfig = z.infer<typeof KubeadmConfig>;
export const KubeadmConfigs = namespaced('bootstrap.cluster.x-k8s.io/v1beta2', 'KubeadmConfig', KubeadmConfig);

export const KubeadmConfigTemplates = namespaced(
  KubeadmConfigs.apiVersion,
  'KubeadmConfigTemplate',
  KubeObject.extend({
    spec: z
      .object({ template: z.object({ metadata: TemplateMetadata.optional(), spec: KubeadmConfigSpec.optional() }) })
      .optional(),
  }),
);

/** What no bootstrap provider can render. */
export function contradictions({ files = [], users = [] }: KubeadmConfigSpec): [field: string, message: string][] {
  const firstUse = new Map(files.map(({ path }, index) => [path, index] as const).reverse());
  type Rule = [broken: unknown, field: string, message: string];
  return [
    ...files.flatMap((file, index): Rule[] => [
      [file.content && file.contentFrom, `files[${index}]`, 'has both content and contentFrom'],
      [firstUse.get(file.path) !== index, `files[${index}].path`, 'is used twice'],
    ]),
    ...users.map(
      (user, index): Rule => [user.passwd && user.passwdFrom, `users[${index}]`, 'has both passwd and passwdFrom'],
    ),
  ].flatMap(([broken, ...remark]) => (broken ? [remark] : []));
}
