import { Argument, type Command } from 'commander';
import { candidatesFor } from '../completion/candidates.js';
import { SCRIPTS } from '../completion/scripts.js';
import { command } from './flags.js';

/** The command that prints a shell's completion script, and the one that the script calls. */
export function addCompletionCommands(program: Command): void {
  command(program, 'completion', "print a script that completes quorate's commands and flags in a shell", [
    'completion bash > ~/.local/share/bash-completion/completions/quorate',
    'completion zsh > "$fpath[1]/_quorate"',
    'completion fish > ~/.config/fish/completions/quorate.fish',
  ])
    .addArgument(new Argument('<shell>', 'the shell to print it for').choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS) => void process.stdout.write(SCRIPTS[shell]));

  program.command('__complete [words...]', { hidden: true }).action((words: string[]) => {
    const found = candidatesFor(program, words);
    console.log(typeof found === 'string' ? found : ['words', ...found.map((word) => word.join('\t'))].join('\n'));
  });
}
