// Usage: node on-node.js oldest|lts COMMAND...
// Runs a command with that Node and its npm first on the PATH. The first use installs them from conda-forge.
import { delimiter } from 'node:path';
import { execa } from 'execa';
import { NODE_VERSIONS, nodeTools } from '../dist/src/local/tools.js';

const [which, command, ...args] = process.argv.slice(2);
if (!Object.hasOwn(NODE_VERSIONS, which) || !command) {
  console.error(`usage: npm run on-node -- ${Object.keys(NODE_VERSIONS).join('|')} COMMAND...`);
  process.exit(2);
}
const env = { PATH: [await nodeTools(which), process.env.PATH].join(delimiter) };
console.error(`On Node ${(await execa('node', ['--version'], { env })).stdout}`);
const { exitCode, shortMessage } = await execa(command, args, { env, stdio: 'inherit', reject: false });
if (exitCode === undefined) console.error(shortMessage);
process.exitCode = exitCode ?? 1;
