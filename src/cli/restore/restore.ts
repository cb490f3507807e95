import type { FileHandle } from 'node:fs/promises';
import { createInterface } from 'node:readline/promises';
import { Label } from '../../api/names.js';
import { isDeleting } from '../../api/objects.js';
import { type ClusterRestore, ClusterRestores } from '../../api/restore.js';
import { idAt } from '../../backup/format.js';
import { destinationOf, Repository } from '../../backup/repository.js';
import { contentOf } from '../../backup/spool.js';
import type { KubeClient } from '../../clients/kube/client.js';
import { restoreOf } from '../../control-plane/model/restore.js';
import { auditing } from '../../objects/audit.js';
import { uploadKey } from '../../restore/staging.js';
import { findStore } from '../backup/target.js';
import { findPlane, freshPlan } from '../fleet.js';
import { InputError } from '../input-error.js';
import { type KubeOptions, withManagementToChange } from '../management.js';
import { type OutputOptions, printAs, printLines, printWarning } from '../output.js';
import { checkReason, type ReasonOptions, sign } from '../signature.js';
import { openDatabaseFile } from './file.js';
import { followRestore } from './follow.js';
import { type Choices, checkPlane, type Preview, previewOf } from './preview.js';
import { previewLines } from './preview-text.js';

interface Options extends KubeOptions, OutputOptions, ReasonOptions, Choices {
  fromFile?: string;
  policy?: string;
  yes?: boolean;
  timeout?: number;
}

export async function restoreCommand(name: string, options: Options): Promise<void> {
  if ((options.at ?? 0) > Date.now()) throw new InputError('--at is in the future');
  checkReason(options);
  const file = options.fromFile === undefined ? undefined : await openDatabaseFile(options.fromFile);
  try {
    await withManagementToChange(options, async ({ kube, namespace }) => {
      const asked = await ask(kube, namespace, name, options, file);
      if (!asked) return;
      const { metadata, status } = await followRestore(kube, asked, Date.now() + (options.timeout ?? Infinity));
      const { phase, message = '', recoveryPoint, backupBefore, notes = [] } = status ?? {};
      const point = { time: recoveryPoint?.time, revision: recoveryPoint?.revision };
      printAs(options, { name: metadata.name, phase, recoveryPoint: point, backupBefore, notes }, () => [
        message,
        ...notes,
      ]);
    });
  } finally {
    await file?.close();
  }
}

/** Resolves with the restore to follow, and with nothing after a dry run. */
async function ask(
  kube: KubeClient,
  namespace: string,
  name: string,
  options: Options,
  file: FileHandle | undefined,
): Promise<ClusterRestore | undefined> {
  const { state: s } = await freshPlan(kube, await findPlane(kube, namespace, name));
  const running = restoreOf(s);
  if (running && !isDeleting(running)) {
    const other = `ClusterRestore ${running.metadata.name} is under way`;
    // The same command again, as after a lost connection, goes on watching.
    if (options.dryRun || file || options.backup !== undefined || options.at !== undefined)
      throw new Error(
        `${other}. To replace it, first run: kubectl delete -n ${namespace} clusterrestore ${running.metadata.name} --wait=false`,
      );
    printWarning(`${other}, so no other is begun.`);
    return running;
  }
  const managementUid = await checkPlane(kube, s);
  const { policy, cluster = name } = await findStore(kube, namespace, name, options.policy);
  const repository = new Repository(await destinationOf(kube, policy), cluster);
  try {
    const preview = await previewOf(
      { kube, s, repository, policy: policy.metadata.name, managementUid, file },
      options,
    );
    const lines = previewLines(preview, Date.now());
    if (options.dryRun) {
      printAs(options, preview, () => [
        ...lines,
        '',
        'The data is sound. This was a dry run, and nothing was changed.',
      ]);
      return undefined;
    }
    if (options.output === 'text') printLines([...lines, '']);
    else lines.forEach(printWarning);
    const spec = await consented(preview, options);
    if (file && spec.upload) {
      printWarning('Uploading the file, encrypted.');
      await repository.bucket.upload(uploadKey(repository, spec.upload.sha256), repository.encoded(contentOf(file)));
    }
    const metadata = { namespace, name: `${cluster}-${idAt(Date.now())}`, labels: { [Label.clusterName]: cluster } };
    const { apiVersion, kind } = ClusterRestores;
    const entry = {
      id: metadata.name,
      action: 'restore',
      subject: metadata.name,
      ...(await sign(kube, options)),
    } as const;
    const annotations = auditing({ apiVersion, kind, metadata }, [entry], Date.now());
    return await kube.create(ClusterRestores, { apiVersion, kind, metadata: { ...metadata, annotations }, spec });
  } finally {
    repository.close();
  }
}

/** The second consent is a flag or a question of its own, and `--yes` never stands in for it. */
async function consented(
  { cluster, spec, needsConsent, machines }: Preview,
  { yes }: Options,
): Promise<Preview['spec']> {
  if (needsConsent && (yes || !process.stdin.isTTY)) throw new Error(`nothing was changed: ${needsConsent}`);
  if (yes) return spec;
  if (!process.stdin.isTTY) throw new InputError('nothing was changed: there is no terminal to ask on. Add --yes.');
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    const answers = async (question: string, word: string): Promise<void> => {
      const answer = await terminal.question(`${question} Type ${word}: `).catch(() => '');
      if (answer.trim() !== word) throw new Error('nothing was changed');
    };
    await answers('Restore it?', 'yes');
    const doubt = machines[0]
      ? 'It has quorum, or may have. Destroy its hosts all the same?'
      : 'Is every old control plane host off for good?';
    if (needsConsent) await answers(doubt, cluster);
    return needsConsent ? { ...spec, evenWithQuorum: true } : spec;
  } finally {
    terminal.close();
  }
}
