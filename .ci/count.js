// Usage: node count.js REPORTS_FOLDER [FAILED_STEP...]
// Prints the last line of a CI run. A step that runs vitest leaves its report as STEP.json. A failed step counts as one
// failure, unless its failed tests already stand for it.
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';

const [folder, ...steps] = process.argv.slice(2);
const reports = new Map(
  readdirSync(folder).map((name) => [basename(name, '.json'), JSON.parse(readFileSync(join(folder, name), 'utf8'))]),
);
const total = (count) => [...reports.values()].reduce((sum, report) => sum + report[count], 0);
const [passed, skipped] = [total('numPassedTests'), total('numPendingTests')];
const failed = total('numFailedTests') + steps.filter((step) => !reports.get(step)?.numFailedTests).length;

if (steps.length > 0) console.log(`Failed steps: ${steps.join(', ')}`);
if (skipped > 0) console.log(`Skipped tests: ${skipped}`);
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed === 0 && passed > 0 ? 0 : 1;
