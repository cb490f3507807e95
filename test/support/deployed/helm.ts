import { join } from 'node:path';
import { execa } from 'execa';
import { PACKAGE_ROOT } from '../../../src/package-root.js';
import { helmTools } from '../tools.js';

export const CHART = join(PACKAGE_ROOT, 'deploy/chart');

/** Runs helm with none of the user's settings, so that it reaches no cluster but the given one. */
export async function helm(args: string[], { kubeconfig = '/dev/null', input = '' } = {}) {
  const env = { KUBECONFIG: kubeconfig, KUBECACHEDIR: `${kubeconfig}.cache` };
  return (await execa(join(await helmTools(), 'helm'), args, { env, extendEnv: false, input })).stdout;
}
