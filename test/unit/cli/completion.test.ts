import { Command } from 'commander';
import { expect, test } from 'vitest';
import { addChangeCommands } from '../../../src/cli/commands/change.js';
import { addLocalCommands } from '../../../src/cli/commands/local.js';
import { addMigrateCommands } from '../../../src/cli/commands/migrate.js';
import { candidatesFor } from '../../../src/cli/completion/candidates.js';

const program = new Command('quorate');
for (const add of [addChangeCommands, addLocalCommands, addMigrateCommands]) add(program);

test.each([
  ['re', ['restart', 'replace', 'release']],
  ['help ta', ['takeover']],
  ['local power-', ['power-off', 'power-on']],
  ['local heal --t', ['--timeout']],
  ['local heal --dir ', 'folders'],
  ['release --all', ['--all-namespaces', '--all', '--allow-rollout']],
  ['takeover --all', ['--all-namespaces', '--all']],
  ['plan demo -R --no', ['--no-variables']],
  ['plan -o ', ['text', 'json', 'yaml']],
  ['plan --output=y', ['yaml']],
  ['plan --output=yaml -f ', 'files'],
  ['plan -n -o ', []],
  ['plan ', []],
  ['check a.yaml -R ', 'files'],
  ['check -- -', 'files'],
  ['absent ', []],
])('"%s" completes to %j', (line, expected) => {
  const found = candidatesFor(program, line.split(' '));
  expect(typeof found === 'string' ? found : found.map(([word]) => word)).toEqual(expected);
});
