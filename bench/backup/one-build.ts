// One build in a process of its own, whose peak memory is therefore the builder's.

import { readFileSync } from 'node:fs';
import { json } from 'node:stream/consumers';
import { openSpool } from '../../src/backup/spool.js';
import { buildDatabase, type Wanted } from '../../src/restore/recovery-point.js';
import { rssMb } from '../meter.js';
import { type Order, repositoryOf } from './order.js';

const { order, upload } = (await json(process.stdin)) as { order: Order; upload: Wanted['upload'] };
const [repository, target] = [await repositoryOf(order), await openSpool()];
const rssMbBefore = rssMb(process.pid);
const { revision } = await buildDatabase(repository, { upload }, target, { signal: new AbortController().signal });
// getrusage would count what the parent had when it forked.
const rssMbPeak = Math.round(Number(/^VmHWM:\s+(\d+)/m.exec(readFileSync('/proc/self/status', 'utf8'))?.[1]) / 1024);
process.stdout.write(JSON.stringify({ revisions: revision - 1, rssMbBefore, rssMbPeak }));
repository.close();
await target.close();
