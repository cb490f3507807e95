import { execa } from 'execa';

/** All that hubs and machines inherit. `ip` and `pivot_root` are in folders that a user's PATH often lacks. */
export const HOST_ENV = { PATH: `${process.env.PATH}:/usr/sbin:/sbin` };

const PROGRAMS_BY_PACKAGE = {
  'util-linux': ['unshare', 'nsenter', 'setpriv', 'flock', 'mount', 'umount', 'findmnt', 'pivot_root'],
  iproute2: ['ip'],
  hostname: ['hostname'],
};

const FEATURES = [
  {
    probe: 'mount -t tmpfs tmpfs /tmp',
    problem: 'this user may not create user namespaces',
    advice:
      'Set the sysctl user.max_user_namespaces above 0, and on Ubuntu ' +
      'kernel.apparmor_restrict_unprivileged_userns to 0. In Docker, use --privileged.',
  },
  {
    probe: 'mount -t proc proc /proc',
    problem: 'a user namespace may not mount /proc here',
    advice: 'In Docker, use --privileged.',
  },
  {
    probe: 'ip link add br0 type bridge && ip link add v0 type veth peer name v1',
    problem: 'the kernel offers no bridge or no veth device',
    advice: 'Run `sudo modprobe -a bridge veth`.',
  },
];

/** Throws, saying what is missing and what to do, unless this host can run local machines. */
export async function checkHost(): Promise<void> {
  if (process.platform !== 'linux')
    throw new Error(
      `Local machines need Linux namespaces, and this is ${process.platform}. Run Quorate in a Linux virtual machine.`,
    );
  for (const [name, programs] of Object.entries(PROGRAMS_BY_PACKAGE))
    for (const program of programs)
      if (!(await hasProgram(program)))
        throw new Error(`Local machines need the program ${program}. Install the package ${name}.`);
  for (const { probe, problem, advice } of FEATURES) {
    const namespaces = ['--user', '--map-root-user', '--net', '--mount', '--pid', '--fork'];
    const { failed, stderr } = await onHost('unshare', [...namespaces, 'sh', '-c', probe], { reject: false });
    if (failed) throw new Error(`Local machines cannot run: ${problem} (${stderr}). ${advice}`);
  }
}

export async function hasProgram(program: string): Promise<boolean> {
  return !(await onHost('/bin/sh', ['-c', 'command -v "$1"', 'sh', program], { reject: false })).failed;
}

export const onHost = execa({ env: HOST_ENV, extendEnv: false });
