import type { KubeadmConfigSpec } from '../../api/kubeadm-config.js';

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
