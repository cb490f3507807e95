import type { KubeObject } from '../api/meta.js';
import { Annotation } from '../api/names.js';
import { annotationOf } from '../api/objects.js';
import { MAX_HOLD_REASON_LENGTH } from '../api/temporal/pacing-messages.js';
import { argument, plain } from '../api/text.js';

/** Fit to be shown. It may be empty, and is undefined without a hold. */
export function holdReasonOf(plane: KubeObject): string | undefined {
  const reason = annotationOf(plane, Annotation.hold);
  return reason && plain(reason).slice(0, MAX_HOLD_REASON_LENGTH);
}

export function resumeCommand({ metadata: { namespace, name } }: KubeObject): string {
  return `quorate resume -n ${argument(namespace)} ${argument(name)}`;
}
