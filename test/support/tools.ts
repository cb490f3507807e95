// Programs that only tests install.
import { installed } from '../../src/local/tools.js';

/** The folder that holds the version of Lua that Argo CD embeds. */
export function luaTools(): Promise<string> {
  return installed(['lua==5.1.5']);
}

/** The folder that holds helm. */
export function helmTools(): Promise<string> {
  return installed(['kubernetes-helm==4.2.0']);
}

/** The folder that holds buildah, and the network helper that it looks for. */
export function buildahTools(): Promise<string> {
  return installed(['buildah==1.43.0', 'netavark==1.17.2']);
}
