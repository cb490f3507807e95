import { BackupPolicies } from '../api/backup.js';
import { check } from '../control-plane/check/check.js';
import { isError, sentenceOf } from '../control-plane/check/objects.js';
import { error } from '../control-plane/model/fields.js';
import { nameOf } from './documents.js';
import { type ReadOptions, readManifests } from './manifests.js';
import { type OutputOptions, print, printLines, printWarning } from './output.js';

const NOTHING_FOUND = "found no control plane and no template of one, nor any of Quorate's own kinds";

export async function checkCommand(files: string[], options: ReadOptions & OutputOptions): Promise<void> {
  const { manifests, findings: unread, unset } = await readManifests(files, options);
  // The backup role's libraries are slow to import.
  const hasBackups = manifests.some(({ kind }) => kind === BackupPolicies.kind);
  const refusals = hasBackups ? await (await import('../backup/check.js')).backupRefusalsIn(manifests) : undefined;
  const { controlPlanes, objects, findings: found } = check(manifests, refusals);
  const findings = [...unread, ...found];
  // A check that found no input must not pass.
  if (controlPlanes.length + objects.length === 0 && !findings.some(isError))
    findings.push({ file: files.map(nameOf).join(', '), ...error(undefined, NOTHING_FOUND) });

  const ok = !findings.some(isError);
  process.exitCode = ok ? 0 : 2;
  if (options.output !== 'text')
    return print({ ok, controlPlanes, objects, findings, unsetVariables: unset }, options.output);
  for (const finding of findings) printWarning(`${finding.severity}: ${sentenceOf(finding)}`);
  printLines([
    ...controlPlanes.map(
      ({ file, object, manageable }) => `${file}: ${object}: Quorate ${manageable ? 'can' : 'cannot'} manage it`,
    ),
    ...objects.map(({ file, object, valid }) => `${file}: ${object}: ${valid ? 'valid' : 'not valid'}`),
  ]);
}
