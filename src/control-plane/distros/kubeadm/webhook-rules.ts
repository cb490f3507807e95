// What Cluster API's webhooks refuse in a control plane's bootstrap spec, although no decision here depends on it.
import type { KubeadmConfigSpec } from '../../../api/kubeadm-config.js';
import { valueAt } from '../../model/fields.js';

type Rule = [broken: unknown, field: string, message: string];

const IMAGE_TAG = /^[\w.-]*$/;
/** A tag cannot hold a plus sign, so an underscore starts the build. */
const VERSION_TAG = /^v?\d+(\.\d+(\.\d+([-_][\w.-]+)?)?)?$/;
const HEALTH_TIMEOUT = 'timeouts.controlPlaneComponentHealthCheckSeconds';
const DISCOVERY_USER = 'joinConfiguration.discovery.file.kubeConfig.user';

export function webhookRefusals(spec: KubeadmConfigSpec): [field: string, message: string][] {
  const { dns, etcd } = spec.clusterConfiguration ?? {};
  const rules: Rule[] = [
    [
      dns?.imageTag && !VERSION_TAG.test(dns.imageTag),
      'clusterConfiguration.dns.imageTag',
      'must be a version such as v1.12.1, with _ in place of +',
    ],
    [
      !IMAGE_TAG.test(etcd?.local?.imageTag ?? ''),
      'clusterConfiguration.etcd.local.imageTag',
      'may hold only letters, digits, dots, dashes and underscores',
    ],
    [
      valueAt(spec.initConfiguration, HEALTH_TIMEOUT) !== valueAt(spec.joinConfiguration, HEALTH_TIMEOUT),
      `joinConfiguration.${HEALTH_TIMEOUT}`,
      "must be the same as initConfiguration's. Set both, or neither",
    ],
    [
      valueAt(spec, `${DISCOVERY_USER}.authProvider`) && valueAt(spec, `${DISCOVERY_USER}.exec`),
      DISCOVERY_USER,
      'has both authProvider and exec',
    ],
    ...itemsAt(spec, 'diskSetup.partitions').map(([partition, field]): Rule => {
      const shares = itemsAt(partition, 'diskLayout').map(([part]) => Number(valueAt(part, 'percentage')));
      return [shares.reduce((sum, share) => sum + share, 0) > 100, `${field}.diskLayout`, 'adds up to more than 100%'];
    }),
    ...formatRules(spec),
  ];
  return rules.flatMap(([broken, ...remark]) => (broken ? [remark] : []));
}

function formatRules(spec: KubeadmConfigSpec): Rule[] {
  if (spec.format !== 'ignition')
    return [[valueAt(spec, 'ignition.containerLinuxConfig'), 'ignition', 'needs format to be ignition']];
  const lacking = 'is not available with the format ignition';
  const inEach = (list: string, key: string, broken: (value: unknown) => unknown, message = lacking): Rule[] =>
    itemsAt(spec, list).map(([item, field]) => [broken(valueAt(item, key)), `${field}.${key}`, message]);
  return [
    [spec.bootCommands?.length, 'bootCommands', lacking],
    ...inEach('files', 'encoding', (encoding) => String(encoding).startsWith('gzip'), `gzip ${lacking}`),
    ...inEach('users', 'inactive', Boolean),
    ...inEach('diskSetup.partitions', 'tableType', (type) => type && type !== 'gpt', 'must be gpt for Ignition'),
    ...inEach('diskSetup.filesystems', 'partition', Boolean),
    ...inEach('diskSetup.filesystems', 'replaceFS', Boolean),
  ];
}

/** The items of a list that no schema may have checked, each with its path. */
function itemsAt(value: unknown, path: string): [item: unknown, field: string][] {
  const list = valueAt(value, path);
  return Array.isArray(list) ? list.map((item, index) => [item, `${path}[${index}]`]) : [];
}
