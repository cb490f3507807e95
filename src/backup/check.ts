// What the backup role would refuse of a BackupPolicy, as far as the files that hold it show.
import { generateIdentity } from 'age-encryption';
import { BackupPolicies, type BackupPolicy } from '../api/backup.js';
import { causeOf } from '../api/cause.js';
import { Secrets } from '../api/core.js';
import { Strings } from '../api/meta.js';
import { selects } from '../api/objects.js';
import type { Reader } from '../clients/kube/kube.js';
import { secretData } from '../clients/kube/secret-data.js';
import { distroFor } from '../control-plane/check/control-plane.js';
import { byNamespace, type Candidate, candidatesIn, lastOfEach } from '../control-plane/check/coverage.js';
import { labelOf, type Manifest } from '../control-plane/check/objects.js';
import { inCurrentVersion } from '../control-plane/forecast/apply.js';
import { error, type Remark, warning } from '../control-plane/model/fields.js';
import { destinationOf, KEY_FILE } from './repository.js';
import { refusalOf } from './schedule.js';

type Data = Record<string, string>;

export async function backupRefusalsIn(manifests: Manifest[]): Promise<Map<Manifest, Remark[]>> {
  const planesIn = byNamespace(candidatesIn(manifests), ({ manifest }) => manifest);
  const secrets = new Map(
    manifests
      .filter(({ apiVersion, kind }) => kind === Secrets.kind && apiVersion === Secrets.apiVersion)
      .map((one) => [`${one.namespace}/${one.name}`, dataOf(one)]),
  );
  // With these for the Secret that is not being checked, any refusal is about the one that is.
  const sound = secretData({
    [KEY_FILE]: await generateIdentity(),
    endpoint: 'https://store.invalid',
    accessKeyId: 'id',
    secretAccessKey: 'key',
  });
  const refusals = new Map<Manifest, Remark[]>();
  for (const [manifest, policy] of lastOfEach(BackupPolicies, manifests)) {
    const { selector, store, keySecretName } = policy.spec;
    const remarks = (planesIn.get(manifest.namespace) ?? [])
      .filter(({ plane }) => selects(selector, plane))
      .flatMap(unfit);
    for (const [name, field] of new Map([
      [store.secretName, 'spec.store.secretName'],
      [keySecretName, 'spec.keySecretName'],
    ])) {
      const data = secrets.get(`${manifest.namespace}/${name}`);
      const fault = data && (await faultWith(policy, (asked) => (asked === name ? data : sound)));
      if (fault) remarks.push(error(field, fault));
    }
    refusals.set(manifest, remarks);
  }
  return refusals;
}

/** Undefined for a Secret that is encrypted, or is left empty for another controller to fill. */
function dataOf({ body }: Manifest): Data | undefined {
  const [data, texts] = [body.data, body.stringData].map((part) => Strings.safeParse(part).data ?? {});
  const all = { ...data, ...secretData(texts ?? {}) };
  return body.sops || Object.keys(all).length === 0 ? undefined : all;
}

/** It reads the Secrets, and connects to nothing. */
function faultWith(policy: BackupPolicy, dataFor: (name: string) => Data): Promise<string | undefined> {
  const get = async (_: unknown, { name }: { name: string }): Promise<object> => ({
    metadata: { name },
    data: dataFor(name),
  });
  return destinationOf({ get } as Reader, policy).then(() => undefined, causeOf);
}

function unfit({ manifest }: Candidate): Remark[] {
  const distro = distroFor(manifest.kind);
  const plane = distro?.controlPlanes.schema.safeParse(inCurrentVersion(distro, manifest.body)).data;
  const refusal = plane && refusalOf(plane);
  return refusal ? [warning('spec.selector', `selects ${labelOf(manifest)}, which gets no backup: ${refusal}`)] : [];
}
