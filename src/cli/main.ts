import { Command, CommanderError } from 'commander';
import { causeOf } from '../api/cause.js';
import { InputError } from './input-error.js';

// A command loads its code only when it runs: the Kubernetes and Temporal libraries take a second to import.
const program = new Command('quorate')
  .description('Kubernetes control planes run as Temporal workflows')
  .exitOverride();

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else {
    console.error(`quorate: ${error instanceof Error && error.message ? error.message : causeOf(error)}`);
    process.exitCode = error instanceof InputError ? 2 : 1;
  }
}
