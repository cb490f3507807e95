import type { KubeadmConfigSpec } from '../../../api/kubeadm-config.js';
import { SEED_FILES } from '../../../api/restore.js';

/**
 * A join that is never reached. The bootstrap provider renders no second init, but a join carries the CAs as well, and
 * one that discovers by a file needs no token from the dead cluster. All commands share one shell.
 */
export function seedSpec(join: KubeadmConfigSpec, secretName: string): KubeadmConfigSpec {
  const files = Object.values(SEED_FILES).map(({ key, path }) => ({
    path,
    owner: 'root:root',
    permissions: '0600',
    contentFrom: { secret: { name: secretName, key } },
  }));
  const { preKubeadmCommands = [], postKubeadmCommands = [], ...rest } = join;
  return {
    ...rest,
    joinConfiguration: {
      ...join.joinConfiguration,
      discovery: { file: { kubeConfigPath: '/run/kubeadm/never-read' } },
    },
    files: [...(join.files ?? []), ...files],
    preKubeadmCommands: [...preKubeadmCommands, `sh ${SEED_FILES.script.path}`, ...postKubeadmCommands, 'exit'],
  };
}
