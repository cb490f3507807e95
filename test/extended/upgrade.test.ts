// The last release runs a cluster under `quorate dev`, and is stopped in the middle of a rollout. This code goes on in its folder.
import { mkdirSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { DevProcess } from '../../src/cli/demo/dev-process.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { CLUSTER, LiveCluster, PLANE, storiesOf } from '../support/live/cluster.js';
import { LivePool, POOL } from '../support/live/pool.js';
import { scratchDir } from '../support/stack.js';

const RELEASE = 'eb13860';
const VERSION = 'v1.34.3';
const git = execa({ cwd: PACKAGE_ROOT });
const { failed: lacksRelease } = await git({ reject: false })`git cat-file -e ${RELEASE}`;

describe.skipIf(lacksRelease)(`an upgrade from ${RELEASE}${lacksRelease ? ' (skipped: git lacks it)' : ''}`, () => {
  let [root, old, dev, live]: [string?, string?, DevProcess?, LiveCluster?] = [];
  const { story, isBroken } = storiesOf(() => live);
  const quorate = async (...args: string[]) => JSON.parse(await dev.run('quorate', ...args, '-o', 'json'));
  const before = { workers: [], history: [], plan: undefined, written: [] };

  async function start(bin?: string) {
    dev = new DevProcess(join(root, 'dev'), bin);
    live = new LiveCluster(await dev.ready());
  }
  async function stop() {
    live?.witness.stop();
    await live?.writer.stop();
    expect(await dev.stop()).toMatchObject({ exitCode: 0 });
  }

  beforeAll(async () => {
    root = realpathSync(scratchDir());
    old = join(root, 'release');
    mkdirSync(old);
    await git({ encoding: 'buffer' })`git archive ${RELEASE}`.pipe`tar -x -C ${old}`;
    await execa('npm', ['ci', '--include=dev'], { cwd: old });
    await start(join(old, 'bin/quorate.js'));
  });
  afterAll(async () => {
    if (dev) await stop();
    if (isBroken()) console.error(`The logs are in ${root}.`);
    else rmSync(root, { recursive: true, force: true });
  });

  story("the release's examples come up, and a rollout is under way", async () => {
    await live.kubectl('apply', '-f', join(old, 'examples/cluster.yaml'), '-f', join(old, 'examples/workers.yaml'));
    await live.kubectl('scale', 'md', POOL, '--replicas=1');
    await dev.run('quorate', 'wait', CLUSTER, '--timeout', '10m');
    before.workers = await new LivePool(live).settled(1);
    await live.patch('kcp', PLANE, { version: VERSION });
    await live.until('the second new Machine', async () => live.witness.machines.created.length === 5);
    writeFileSync(join(root, 'snapshot.yaml'), await dev.run('quorate', 'snapshot', PLANE));
    before.plan = await quorate('plan', '--snapshot', join(root, 'snapshot.yaml'));
    before.history = (await quorate('history', CLUSTER)).items;
    expect(before.history.map(({ outcome }) => outcome)).toEqual(['done', 'done', 'running']);
    await live.keptEveryWrite();
  });

  story("the rollout ends with no further Machine than it needs, and the release's program sees that", async () => {
    const names = await live.machineNames();
    const current = (await live.machines()).filter(({ spec }) => spec.version === VERSION);
    const { generation } = (await live.plane()).metadata;
    before.written = live.writer.acknowledged;
    await stop();
    await start();

    // With this code's `quorate/client` while the workflow restarts, and then with the release's.
    mkdirSync(join(root, 'node_modules'));
    symlinkSync(PACKAGE_ROOT, join(root, 'node_modules/quorate'));
    symlinkSync(join(PACKAGE_ROOT, 'node_modules/@temporalio'), join(root, 'node_modules/@temporalio'));
    const program = join(old, 'examples/await-settled.js');
    writeFileSync(join(root, 'await-settled.mjs'), readFileSync(program));
    for (const path of [join(root, 'await-settled.mjs'), program])
      expect(await dev.run(process.execPath, path, 'default', PLANE, String(generation))).toContain(
        `runs ${VERSION}, and can lose 1 of 3 voters`,
      );

    const { created } = live.witness.machines;
    await live.settled({ replicas: 3, version: VERSION, created: created.length });
    expect(created.filter((name) => !names.includes(name))).toHaveLength(1);
    expect((await live.machines()).map(({ metadata }) => metadata.uid)).toEqual(
      expect.arrayContaining(current.map(({ metadata }) => metadata.uid)),
    );
    expect(await new LivePool(live).settled(1)).toEqual(before.workers);
    live.writer.acknowledged.push(...before.written);
    await live.keptEveryWrite();
  });

  story('its snapshot and its past runs read as they did', async () => {
    const { next, outdated } = await quorate('plan', '--snapshot', join(root, 'snapshot.yaml'));
    expect([next.action, outdated]).toEqual([before.plan.next.action, before.plan.outdated]);
    const { items: operations } = await quorate('history', CLUSTER);
    expect(operations.slice(0, 2)).toMatchObject(before.history.slice(0, 2));
    expect(operations[2]).toMatchObject({ cause: before.history[2].cause });
    expect(operations.at(-1)).toMatchObject({ outcome: 'done' });
  });
});
