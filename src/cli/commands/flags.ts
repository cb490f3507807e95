import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../duration.js';

// kubectl's habits, spelled once.

export const namespace = new Option('-n, --namespace <name>', "the namespace (default: the context's)");
export const allNamespaces = new Option('-A, --all-namespaces', 'in every namespace').conflicts('namespace');
export const selector = new Option(
  '-l, --selector <labels>',
  "only those with these labels, their own or their Cluster's",
);

export function output(...formats: string[]): Option {
  return new Option('-o, --output <format>', 'the output format').choices(formats).default(formats[0]);
}

export function duration(flag: string, description: string, fallback: string): Option {
  return new Option(`${flag} <duration>`, description)
    .argParser(parseDuration)
    .default(parseDuration(fallback), fallback);
}

/** A command whose help ends with examples, each without the program's name. */
export function command(program: Command, usage: string, description: string, examples: string[]): Command {
  const lines = examples.map(
    (example) => `  ${[program.parent?.name(), program.name(), example].filter(Boolean).join(' ')}`,
  );
  return program
    .command(usage)
    .description(description)
    .addHelpText('after', `\nExamples:\n${lines.join('\n')}`);
}

export function withCluster(...args: Parameters<typeof command>): Command {
  return command(...args)
    .option('--kubeconfig <file>', "the management cluster's kubeconfig (default: as kubectl finds it)")
    .option('--context <name>', 'the kubeconfig context to use');
}

/** One that works in a namespace of the management cluster. */
export function inNamespace(...args: Parameters<typeof command>): Command {
  return withCluster(...args).addOption(namespace);
}

export function withTemporal(some: Command): Command {
  return some
    .option('--temporal-address <host:port>', "Temporal's frontend (default: from its settings, or 127.0.0.1:7233)")
    .option('--temporal-namespace <name>', 'the Temporal namespace (default: from its settings, or "default")');
}

export const reason = new Option('--reason <text>', 'why, for the audit trail');

export function parseGeneration(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('Expected a whole number from 1.');
  return Number(text);
}
