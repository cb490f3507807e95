import { createInterface } from 'node:readline/promises';

/** Asks on the terminal. Anything but yes is no. */
export async function confirms(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^y(es)?$/i.test((await terminal.question(`${question} [y/N] `).catch(() => '')).trim());
  } finally {
    terminal.close();
  }
}
