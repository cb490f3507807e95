import { randomUUID } from 'node:crypto';
import { type FileHandle, open, rename, rm, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { bytesText } from '../../api/size.js';
import { catalogue } from '../../backup/catalogue.js';
import { replay } from '../../backup/changes/replay.js';
import { chooseBackup } from '../../backup/choose.js';
import { build } from '../../backup/database.js';
import { FILES, type Manifest } from '../../backup/format.js';
import { destinationOf, Repository } from '../../backup/repository.js';
import { openSpool } from '../../backup/spool.js';
import { InputError } from '../input-error.js';
import { type KubeOptions, withManagement } from '../management.js';
import { type OutputOptions, printAs, printWarning } from '../output.js';
import { progressPrinter } from './progress.js';
import { findStore } from './target.js';

/** A stream that is silent for less than this is still up to date. */
const PRECISION_MS = 10_000;

interface Options extends KubeOptions, OutputOptions {
  outputFile: string;
  secretsFile?: string;
  backup?: string;
  withChanges?: boolean;
  at?: number;
  policy?: string;
}

interface Written {
  revision: number;
  recoveryPoint: string;
}

export async function getCommand(name: string, options: Options): Promise<void> {
  const { outputFile, secretsFile } = options;
  if (outputFile === secretsFile) throw new InputError('--output-file and --secrets-file name the same file');
  const repository = await withManagement(options, async ({ kube, namespace }) => {
    const { policy, cluster = name } = await findStore(kube, namespace, name, options.policy);
    return new Repository(await destinationOf(kube, policy), cluster);
  });
  try {
    const backup = chooseBackup(repository.origin.cluster, await catalogue(repository), options);
    const written = await writeWhole(outputFile, (file) => writeSnapshot(repository, backup, file, options));
    if (secretsFile !== undefined)
      await writeWhole(secretsFile, (file) => download(repository, backup, 'secrets', file));
    const { size: bytes } = await stat(outputFile);
    printAs(options, { id: backup.id, takenAt: backup.takenAt, ...written, file: outputFile, bytes }, () => [
      `Wrote ${outputFile} (${bytesText(bytes)}) from backup ${backup.id}: revision ${written.revision}, as of ${written.recoveryPoint}.`,
    ]);
  } finally {
    repository.close();
  }
}

async function writeSnapshot(
  repository: Repository,
  backup: Manifest,
  file: FileHandle,
  options: Options,
): Promise<Written> {
  if (!options.withChanges && options.at === undefined) {
    await download(repository, backup, 'snapshot', file);
    return { revision: backup.revision, recoveryPoint: backup.takenAt };
  }
  const snapshot = await openSpool(dirname(options.outputFile));
  try {
    await download(repository, backup, 'snapshot', snapshot);
    progressPrinter()('Add the changes');
    const { changes, revision, until, problem } = await replay(repository, backup, options.at);
    if (!backup.chain) printWarning('quorate: no changes are stored after this backup. It was not continuous.');
    else if (problem) printWarning(`quorate: the changes after ${until} are left out: ${problem}`);
    else if (Date.parse(until) < (options.at ?? 0) - PRECISION_MS)
      printWarning(`quorate: the stored changes are known to be complete only up to ${until}`);
    await build(snapshot, changes, revision, file);
    return { revision, recoveryPoint: until };
  } finally {
    await snapshot.close();
  }
}

async function download(
  repository: Repository,
  backup: Manifest,
  part: 'snapshot' | 'secrets',
  file: FileHandle,
): Promise<void> {
  const show = progressPrinter();
  let bytes = 0;
  for await (const chunk of repository.read(repository.backupFolder(backup) + FILES[part], backup[part])) {
    await file.writeFile(chunk);
    bytes += chunk.length;
    if (part === 'snapshot') show(`Download ${backup.id}`, (100 * bytes) / backup.snapshot.bytes);
  }
}

/** The file appears only once it is proved, and only its owner can read it: it holds the cluster's Secrets. */
async function writeWhole<T>(path: string, write: (file: FileHandle) => Promise<T>): Promise<T> {
  // A rename would put a plain file in the place of /dev/stdout.
  const existing = await stat(path).catch(() => undefined);
  if (path === '' || path === '-' || (existing && !existing.isFile()))
    throw new InputError(`${JSON.stringify(path)} is not the name of a plain file`);
  const partial = `${path}.${randomUUID().slice(0, 8)}.partial`;
  const file = await open(partial, 'wx+', 0o600).catch((error: NodeJS.ErrnoException) => {
    throw new InputError(`${path} cannot be written (${error.code})`);
  });
  const interrupt = (signal: NodeJS.Signals): void => void rm(partial).finally(() => process.kill(process.pid, signal));
  process.once('SIGINT', interrupt).once('SIGTERM', interrupt);
  try {
    const result = await write(file);
    await file.sync();
    await rename(partial, path);
    return result;
  } finally {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
    await file.close();
    await rm(partial, { force: true });
  }
}
