/** The arguments for execa that run a command which the kernel signals when this process dies, even by SIGKILL. */
export function tied(command: string[], signal: 'KILL' | 'TERM' = 'KILL'): [file: string, args: string[]] {
  return ['setpriv', ['--pdeathsig', signal, '--', ...command]];
}
