import type { Argument, Command, Option } from 'commander';

type Word = [word: string, description?: string];

/** What may stand in a word's place. A shell lists paths better than we could. */
export type Candidates = 'files' | 'folders' | Word[];

/**
 * Completes the last of the words that follow the program's name, from the commands as they are declared. For
 * `--flag=value` the candidates are for the value alone.
 */
export function candidatesFor(program: Command, words: string[]): Candidates {
  const help = program.createHelp();
  const optionOf = (command: Command, flag: string): Option | undefined =>
    command.options.find(({ long, short }) => flag === long || flag === short);
  let command = program;
  let lacksValue: Option | undefined;
  let operands = 0;
  let takesFlags = true;
  for (const word of words.slice(0, -1)) {
    const subcommand = operands === 0 && command.commands.find((one) => one.name() === word);
    if (lacksValue) lacksValue = undefined;
    else if (takesFlags && word === '--') takesFlags = false;
    else if (takesFlags && /^-./.test(word)) lacksValue = [optionOf(command, word)].find((option) => option?.required);
    else if (subcommand) command = subcommand;
    else if (word === 'help' && command.commands.length > 0) takesFlags = false;
    else operands++;
  }

  const last = words.at(-1) ?? '';
  if (lacksValue) return valuesOf(lacksValue, last);
  if (takesFlags && last.startsWith('-')) {
    const [, flag, value = ''] = last.match(/^(--[^=]+)=(.*)$/s) ?? [];
    if (flag) return valuesOf(optionOf(command, flag), value);
    const flags = help
      .visibleOptions(command)
      .flatMap(({ long, short, description }) =>
        [long, short].flatMap((one): Word[] => (one ? [[one, description]] : [])),
      );
    return startingWith(last, flags);
  }
  if (command.commands.length > 0) {
    const names = help.visibleCommands(command).map((one): Word => [one.name(), one.description()]);
    return operands === 0 ? startingWith(last, names) : [];
  }
  const declared = command.registeredArguments;
  return valuesOf(declared[operands] ?? declared.find(({ variadic }) => variadic), last);
}

/** A path is known by the placeholder that the help shows for it. */
function valuesOf(taker: Option | Argument | undefined, typed: string): Candidates {
  if (!taker) return [];
  const placeholder = 'flags' in taker ? taker.flags.match(/<(\w+)/)?.[1] : taker.name();
  if (placeholder === 'file') return 'files';
  if (placeholder === 'folder') return 'folders';
  const choices = (taker.argChoices ?? []).map((choice): Word => [choice]);
  return startingWith(typed, choices);
}

function startingWith(typed: string, words: Word[]): Word[] {
  return words.filter(([word]) => word.startsWith(typed));
}
