import { stringify } from 'yaml';

export function print(value: unknown, format: 'json' | 'yaml'): void {
  // YAML 1.1 quotes more, and so reads the same in every parser.
  const yaml = (): string => stringify(value, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 });
  process.stdout.write(format === 'json' ? `${JSON.stringify(value, null, 2)}\n` : yaml());
}
