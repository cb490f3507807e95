import type { Command } from 'commander';
import { inNamespace, withTemporal } from './flags.js';

export function addSupportBundleCommand(program: Command): void {
  withTemporal(
    inNamespace(program, 'support-bundle <name>', 'write one archive about a control plane, without secrets', [
      'support-bundle demo',
      'support-bundle -n edge edge --output-file edge.tar.gz',
    ]),
  )
    .option('--output-file <file>', 'a new file (default: quorate-support-NAME-TIME.tar.gz)')
    .action(async (name, options) => (await import('../support-bundle/bundle.js')).bundleCommand(name, options));
}
