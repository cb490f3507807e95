// Runs before the tests that start servers, so that no test's deadline has to cover a download.
export { installAllTools as setup } from '../../src/local/tools.js';
