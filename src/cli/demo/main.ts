import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { quote } from 'shell-quote';
import { checkHost, hasProgram } from '../../local/host.js';
import { installAllTools } from '../../local/tools.js';
import { DevProcess } from './dev-process.js';
import { Story } from './story.js';

async function demo(): Promise<void> {
  await checkHost();
  for (const program of ['curl', 'openssl'])
    if (!(await hasProgram(program))) throw new Error(`A restore needs ${program} on its host. Install that package.`);
  console.log('Checking the tools. The first run downloads Temporal, etcd, SeaweedFS and two versions of Kubernetes.');
  await installAllTools();

  const startedAt = Date.now();
  const say = (line: string): void =>
    console.log(`${new Date(Date.now() - startedAt).toISOString().slice(14, 19)}  ${line}`);
  const dir = await mkdtemp(join(tmpdir(), 'quorate-demo-'));
  say(`quorate dev --dir ${quote([dir])}`);
  const dev = new DevProcess(dir);
  let interrupted = false;
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'])
    process.on(signal, () => {
      interrupted = true;
      void dev.stop();
    });

  try {
    await dev.ready();
    const ui = `Temporal UI: ${await dev.run('printenv', 'TEMPORAL_UI_URL')}`;
    say(ui);
    await new Story(dev, say).tell();
    if (process.stdout.isTTY)
      console.log(`\n${ui}\nIn another shell: . ${quote([join(dir, 'env')])}\nCtrl-C ends the demo.`);
    const { exitCode, stderr } = await (process.stdout.isTTY ? dev.ended() : dev.stop());
    if (exitCode !== 0) throw new Error(`quorate dev failed:\n${stderr}`);
  } catch (error) {
    await dev.stop();
    if (!interrupted) throw new Error(`${(error as Error).message}\nThe logs are in ${dir}.`);
    process.exitCode = 130;
  }
  await rm(dir, { recursive: true, force: true });
  say('Stopped, and cleaned up.');
}

await demo().catch((error: Error) => {
  console.error(`demo: ${error.message}`);
  process.exitCode = 1;
});
