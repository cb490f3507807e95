import { KubeError } from '../../clients/kube/kube.js';
import { DISTROS } from '../distros/distros.js';
import type { Distro } from '../model/model.js';

/**
 * Asks for each kind of control plane. An API server forbids a kind before it checks whether that is installed, so a
 * role for one kind alone has to do: a refusal is an error only when no other kind was found.
 */
export async function ofEachKind<T>(
  ask: (distro: Distro) => Promise<T | undefined>,
  onForbidden: (error: KubeError) => void = () => {},
): Promise<T[]> {
  const refusals: KubeError[] = [];
  const answers = await Promise.all(
    DISTROS.map((distro) =>
      ask(distro).catch((error: unknown) => {
        if (!(error instanceof KubeError && error.status === 403)) throw error;
        refusals.push(error);
        return undefined;
      }),
    ),
  );
  const found = answers.filter((answer) => answer !== undefined);
  if (found.length === 0 && refusals[0]) throw refusals[0];
  for (const refusal of refusals) onForbidden(refusal);
  return found;
}
