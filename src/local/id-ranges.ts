import { userInfo } from 'node:os';
import { join } from 'node:path';
import { PACKAGE_ROOT } from '../package-root.js';
import { readIfThere } from './files.js';
import { onHost } from './host.js';

// Pods run as many users, so a machine with a real kubelet needs a range of the host's user and group IDs.

const COUNT = 65_536;
/** Above the IDs that useradd and systemd give out. */
const FIRST_FOR_ROOT = 0x7000_0000;

const isRoot = (): boolean => process.getuid?.() === 0;

/** The host has no range for this user. The message says how to get one. */
export class NoIdRange extends Error {
  override name = 'NoIdRange';
}

/** The start of a command that runs as root of a new user namespace, which has this user as 0 and the range from 1. */
export async function withIdRange(): Promise<string[]> {
  const mapOf = (own: number | undefined, file: string): string =>
    `0 ${own} 1 1 ${isRoot() ? FIRST_FOR_ROOT : firstSubordinateId(file)} ${COUNT}`;
  const maps = [mapOf(process.getuid?.(), '/etc/subuid'), mapOf(process.getgid?.(), '/etc/subgid')];
  const script = [join(PACKAGE_ROOT, 'src/local/map-ids.sh'), ...maps];
  const { failed, stderr } = await onHost('sh', [...script, 'true'], { reject: false });
  if (!failed) return ['sh', ...script];
  const advice = isRoot()
    ? `Run it where the IDs from ${FIRST_FOR_ROOT} exist, or as another user.`
    : 'It takes newuidmap and newgidmap, from the package uidmap.';
  throw new NoIdRange(`a range of user IDs could not be mapped (${stderr}). ${advice}`);
}

/** As `withIdRange`, but on a host with no range it maps this user alone, which is all that the stand-in needs. */
export function inUserNamespace(): Promise<string[]> {
  return withIdRange().catch((error) => {
    if (error instanceof NoIdRange) return ['unshare', '--user', '--map-root-user'];
    throw error;
  });
}

/** Whether the user namespace of this process has the range. */
export function hasIdRange(pid: number | undefined): boolean {
  return readIfThere(`/proc/${pid}/uid_map`)?.trim().endsWith(` ${COUNT}`) ?? false;
}

/** A machine's IDs among its hub's. Its root is the user who runs Quorate, unless that is the host's root. */
export function machineIds(): { root: number; map: string } {
  const root = isRoot() ? 1 : 0;
  return { root, map: `0 ${root} 1 1 2 ${COUNT - 1}` };
}

function firstSubordinateId(file: string): string {
  const uid = String(process.getuid?.());
  const names = [uid, userName()];
  for (const line of readIfThere(file)?.split('\n') ?? []) {
    const [name, first, count] = line.split(':');
    if (name && first && names.includes(name) && Number(count) >= COUNT) return first;
  }
  throw new NoIdRange(
    `${file} gives user ${userName() ?? uid} no range of ${COUNT} IDs. ` +
      'Add one that is free, as with `sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 $USER`.',
  );
}

/** A container may run as a user who is not in /etc/passwd. */
function userName(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    return undefined;
  }
}
