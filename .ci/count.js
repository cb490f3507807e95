// Usage: node count.js VITEST_REPORT [FAILED_STEP...]
// Prints the last line of a CI run. A failed step counts as one failure, unless failed tests already stand for it.
import { existsSync, readFileSync } from 'node:fs';

const [path, ...steps] = process.argv.slice(2);
const report = existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {};
const { numPassedTests: passed = 0, numFailedTests = 0, numPendingTests: skipped = 0 } = report;
const failed = numFailedTests + steps.filter((step) => step !== 'tests' || numFailedTests === 0).length;

if (steps.length > 0) console.log(`Failed steps: ${steps.join(', ')}`);
if (skipped > 0) console.log(`Skipped tests: ${skipped}`);
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed === 0 && passed > 0 ? 0 : 1;
