// On bare metal a replacement wipes the host, which is what an extension that updates Machines in place is there to prevent.
import { ExtensionConfigs } from '../api/extension-config.js';
import { isA } from '../api/resource.js';
import type { Situation } from './situation.js';
import { blocked, listed, type Next, wait } from './step.js';

export function inPlaceUpdaters({ management }: Situation): string[] {
  return management.filter((object) => isA(ExtensionConfigs, object)).map(({ metadata }) => metadata.name);
}

export function extensionsUnread({ unread }: Situation): string | undefined {
  return unread.find(({ kind }) => kind === ExtensionConfigs.kind)?.error;
}

/** Only for a changed spec. Upstream, too, replaces a Machine for its age, for its certificates and for a repair. */
export function expectsInPlace(s: Situation): Next | undefined {
  if (!s.outdated.some((replica) => s.currency.get(replica)?.changed.length)) return undefined;
  const [names, error] = [inPlaceUpdaters(s), extensionsUnread(s)];
  if (error)
    return wait('ExtensionsUnread', `ExtensionConfigs could not be read: ${error}. Check Quorate's roles.`, {
      poll: true,
    });
  if (names.length === 0) return undefined;
  return blocked(
    'Unsupported',
    `ExtensionConfig ${listed(names)} updates these Machines in place, which Quorate does not support. Hand the control plane to upstream's controller, or take this namespace out of the extension's namespaceSelector to have them replaced.`,
    { poll: true },
  );
}
