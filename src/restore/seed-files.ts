// The two files that a seed gets beside a join's boot data.

import { createHash } from 'node:crypto';
import type { Cluster } from '../api/cluster.js';
import type { InitConfiguration, KubeadmConfigSpec } from '../api/kubeadm-config.js';
import { SEED_FILES } from '../api/restore.js';
import { signerCommand, withSigner } from '../control-plane/distros/kubeadm/ca-bundle.js';
import type { ResolvedSpec } from '../control-plane/model/model.js';
import { initDocuments } from '../standalone/bootstrap/kubeadm-documents.js';
import { certificatesIn } from './contents.js';
import type { Delivery, Report } from './staging.js';

/** The seed's raft log lacks the restored data, so a joiner must get a snapshot. etcd writes one after so many entries. */
export const SNAPSHOT_COUNT = 100;

/** These would overwrite restored ConfigMaps and add-ons, and spread the seed's own etcd flags. */
const SKIPPED = ['upload-config', 'bootstrap-token', 'addon', 'show-join-command'];

/** By the keys of the seed's Secret. */
export function seedFiles(
  desired: ResolvedSpec,
  cluster: Cluster,
  delivery: Delivery,
  caBundle = false,
): Record<string, string> {
  const spec = desired.bootstrapSpec('init') as KubeadmConfigSpec;
  const { nodeRegistration, patches, controlPlane } =
    (desired.bootstrapSpec('join') as KubeadmConfigSpec).joinConfiguration ?? {};
  // The spec of a cluster that was adopted may say only how to join.
  const init: InitConfiguration = spec.initConfiguration ?? { nodeRegistration, patches, ...controlPlane };
  const { local } = spec.clusterConfiguration?.etcd ?? {};
  const dataDir = String(local?.dataDir || '/var/lib/etcd');
  const flags = [
    { name: 'snapshot-count', value: String(SNAPSHOT_COUNT) },
    // IDs derive from this and the peer URL, so a reused address could bring back the old cluster's.
    { name: 'initial-cluster-token', value: createHash('sha256').update(delivery.token).digest('hex').slice(0, 16) },
  ];
  const own = (local?.extraArgs ?? []).filter(({ name }) => !flags.some((flag) => flag.name === name));
  const ignored = (init.nodeRegistration?.ignorePreflightErrors ?? []) as string[];
  // kubeadm refuses `all` beside any other.
  const filled = ignored.some((name) => /^all$/i.test(name)) ? [] : [`DirAvailable-${dataDir.replaceAll('/', '-')}`];
  const seeded: KubeadmConfigSpec = {
    clusterConfiguration: {
      ...withSigner(spec.clusterConfiguration ?? {}, caBundle),
      etcd: { local: { ...local, extraArgs: [...own, ...flags] } },
    },
    initConfiguration: {
      ...init,
      bootstrapTokens: undefined,
      skipPhases: [...new Set([...(init.skipPhases ?? []), ...SKIPPED])],
      nodeRegistration: { ...init.nodeRegistration, ignorePreflightErrors: [...ignored, ...filled] },
    },
  };
  const signer = caBundle ? `${signerCommand(spec.clusterConfiguration)} && ` : '';
  const kubeadm = `${signer}kubeadm init --config ${SEED_FILES.config.path}${spec.verbosity ? ` --v ${spec.verbosity}` : ''}`;
  return {
    [SEED_FILES.config.key]: initDocuments(seeded, cluster, desired.version),
    [SEED_FILES.script.key]: seedScript(delivery, dataDir, kubeadm),
  };
}

const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

/** A bucket with Object Lock takes no upload without its MD5, which a host in FIPS mode cannot compute. */
const said = (report: Report): string => `${quoted(report)} ${createHash('md5').update(report).digest('base64')}`;

/** cloud-init expands Jinja in it, so it has no `{` before another, a `%` or a `#`. */
export function seedScript({ urls, key, sha256, token, ca }: Delivery, dataDir: string, init: string): string {
  return `set -u
umask 077
data=${quoted(dataDir)}
part="$data/restored.part"
${ca ? `printf '%s\\n' ${quoted(certificatesIn(ca).join('\n'))} >"$0.crt"` : ''}
call() { curl -fsS -g --connect-timeout 10 --speed-limit 1 --speed-time 60 ${ca ? '--cacert "$0.crt" ' : ''}"$@"; }
report() { call -X PUT -H 'Content-Type:' -H "Content-MD5: $2" --data-binary "$1" -o /dev/null ${quoted(urls.report)}; }
fail() {
  echo "Quorate's restore $1" >&2
  rm -f "$part" "$part.enc"
  for _ in 1 2 3 4 5; do report "$@" && break; sleep 2; done
  exit 1
}

[ ! -e "$data/member" ] && mkdir -p "$data" || fail ${said('failed: disk')}
for try in 1 2 3 4 5 6; do
  call -o "$part.enc" ${quoted(urls.database)} && break
  [ $try != 6 ] || fail ${said('failed: download')}
  sleep $((try * 4))
done
openssl enc -d -aes-256-ctr -K ${key} -iv ${'0'.repeat(32)} -in "$part.enc" | gunzip >"$part"
[ "$(sha256sum <"$part")" = '${sha256}  -' ] || fail ${said('failed: checksum')}
rm "$part.enc"
sync "$part"

echo 'The restored data is here. Waiting until every old host is gone.'
until [ "$(call ${quoted(urls.start)} 2>/dev/null)" = ${token} ]; do
  report ${said('ready')}
  sleep 1
done
mkdir -p "$data/member/snap" && mv "$part" "$data/member/snap/db" || fail ${said('failed: disk')}
umask 022
${init} || fail ${said('failed: init')}
mkdir -p /run/cluster-api && echo success >/run/cluster-api/bootstrap-success.complete
`;
}
