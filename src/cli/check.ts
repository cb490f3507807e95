import { check } from '../control-plane/check/check.js';
import { isError, sentenceOf } from '../control-plane/check/objects.js';
import { error } from '../control-plane/model/fields.js';
import { nameOf } from './documents.js';
import { type ReadOptions, readManifests } from './manifests.js';
import { type OutputOptions, print, printLines, printWarning } from './output.js';

const NOTHING_FOUND = 'found no control plane and no template of one';

export async function checkCommand(files: string[], options: ReadOptions & OutputOptions): Promise<void> {
  const { manifests, findings: unread, unset } = await readManifests(files, options);
  const { controlPlanes, findings: found } = check(manifests);
  const findings = [...unread, ...found];
  // A check that found no input must not pass.
  if (controlPlanes.length === 0 && !findings.some(isError))
    findings.push({ file: files.map(nameOf).join(', '), ...error(undefined, NOTHING_FOUND) });

  const ok = !findings.some(isError);
  process.exitCode = ok ? 0 : 2;
  if (options.output !== 'text') return print({ ok, controlPlanes, findings, unsetVariables: unset }, options.output);
  for (const finding of findings) printWarning(`${finding.severity}: ${sentenceOf(finding)}`);
  printLines(
    controlPlanes.map(
      ({ file, object, manageable }) => `${file}: ${object}: Quorate ${manageable ? 'can' : 'cannot'} manage it`,
    ),
  );
}
