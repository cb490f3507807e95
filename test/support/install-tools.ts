import { ageTools, installAllTools } from '../../src/local/tools.js';

/** Runs before the tests that start servers, so that no test's deadline has to cover a download. */
export async function setup() {
  await installAllTools();
  await ageTools();
}
